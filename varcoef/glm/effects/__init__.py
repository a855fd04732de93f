"""Means of the response over a population of rows, with some variables set, and their changes."""
