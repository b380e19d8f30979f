"""Other people's weights, runs and gradients, and our own descent methods, measured against the optimum."""
