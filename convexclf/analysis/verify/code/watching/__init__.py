"""Finding the loop, its weights and its batches, and running it from chosen weights."""
