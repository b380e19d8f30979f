"""What is minimised: losses, penalties and constraints, and the problems that combine them.

This is the only package that knows a loss, a penalty or an intercept by its name.
"""
