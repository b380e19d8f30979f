"""The data and the objective, where they are not given."""
