"""One problem seen in other ways: its formulations, its KKT conditions and its path in C."""
