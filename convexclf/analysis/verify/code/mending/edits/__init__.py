"""Small edits of one statement, each with a cost: the lower, the more often it undoes the mistake.

An edit is only a guess, so a new kind cannot make a verdict false.
"""
