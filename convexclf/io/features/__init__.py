"""A grid's cells become numbers and indicators, for training or for prediction."""
