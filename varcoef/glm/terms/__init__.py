"""From evaluated factors to the engine's columns and bases, and back to named coefficients."""
