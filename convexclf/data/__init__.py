"""Files and frames become checked arrays with names, classes and line numbers."""
