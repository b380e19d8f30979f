"""The augmented Lagrangian method, for any loss beside any penalty and constraints."""
