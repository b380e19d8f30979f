"""Terminal text, JSON, saved models, plots and the HTML page."""
