"""Save results to one file and load them, running no code from it."""
