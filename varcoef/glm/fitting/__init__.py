"""Prepare the training rows, say what is penalized, and run the engine."""
