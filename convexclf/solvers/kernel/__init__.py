"""A kernel SVM: decomposition to a few digits, then pivots on the rows near the margin."""
