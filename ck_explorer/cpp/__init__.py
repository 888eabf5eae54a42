"""A small evaluator of C++ declarations. It knows nothing of CK."""
