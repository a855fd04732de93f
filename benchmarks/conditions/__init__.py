"""Ways in which real rows depart from a tidy model, each with a known truth."""
