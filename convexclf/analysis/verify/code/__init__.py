"""`check_code`: run the user's training code, watch it, experiment on it, and offer only a fix that was checked."""
