"""What is learnt by measuring against the optimum. Nothing here prints."""
