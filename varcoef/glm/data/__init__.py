"""From the user's frame to the evaluated factors of the complete rows."""
