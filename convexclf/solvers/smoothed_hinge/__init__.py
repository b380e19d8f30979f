"""Newton's method on an ever less smoothed hinge, for the SVM on many rows."""
