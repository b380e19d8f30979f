"""The norms of the weights that penalties, balls and robust margins share, and the projections that go with them."""
