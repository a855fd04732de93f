"""From a formula's text, or from arrays, to terms. Nothing here sees the data."""
