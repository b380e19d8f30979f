"""Files and frames become a `Dataset`: checked arrays with names, classes and line numbers."""
