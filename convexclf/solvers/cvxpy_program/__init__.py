"""The route that hands a whole formulation to cvxpy."""
