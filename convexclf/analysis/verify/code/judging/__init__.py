"""The verdict on one version of the code: an optimiser that replays it, or a counterexample."""
