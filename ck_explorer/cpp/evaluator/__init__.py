"""The compile-time evaluator of types, constants and formulas, which a scan runs on."""
