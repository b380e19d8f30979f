"""A reader for each format. Every one of them gives a `Grid` of cells."""
