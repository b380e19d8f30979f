"""A proof of the SVM's optimum in fractions, and its independent checker."""
