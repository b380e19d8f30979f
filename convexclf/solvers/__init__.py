"""The driver, and the routes by which it guesses. Nothing here is trusted: `certify` has the last word."""
