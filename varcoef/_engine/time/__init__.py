"""Errors that are correlated in time: finding them, fitting under them, and forecasting."""
