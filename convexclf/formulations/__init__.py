"""Problems stated in cvxpy as a textbook states them, with the map back to w, b and α."""
