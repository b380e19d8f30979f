"""The search for a witness that a problem has no optimum."""
