"""A verdict on a cvxpy program that the user wrote: is its optimum the problem's, and if not, what is it?"""
