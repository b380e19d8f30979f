"""Running a user's code again and again, watched, perhaps with one edit, and leaving everything as it was.

Nothing here knows what a classifier is. It guards against accidents, and is no sandbox.
"""
