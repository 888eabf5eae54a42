"""Where CK loses to other solvers, and which instance it lacks."""
