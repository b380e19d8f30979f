"""Evidence in rational arithmetic on the user's own numbers: the witnesses that no optimum exists."""
