"""Which rows are support vectors, and the proof of it."""
