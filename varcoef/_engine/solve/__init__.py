"""Minimising quadratics, and smooth functions of a few parameters. Nothing here sees a row."""
