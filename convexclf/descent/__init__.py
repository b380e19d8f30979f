"""Gradient methods, their step rules and one runner. Nothing here can see the optimum."""
