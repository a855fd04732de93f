"""Estimates of the score's variance, one for each ``cov_type``."""
