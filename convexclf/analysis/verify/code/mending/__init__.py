"""The line at which wrong code goes wrong, and an edit under which it is right."""
