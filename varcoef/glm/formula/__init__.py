"""From a formula's text to terms. Nothing here sees the data."""
