"""What is minimised: objective, gradient, dual bound and curvature, as frozen values."""
