"""Choosing the penalty from one pass's sums. Nothing here sees a row."""
