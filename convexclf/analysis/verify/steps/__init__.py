"""`verify_steps`: replaying each update of a run, and naming the slip that explains one which does not follow."""
