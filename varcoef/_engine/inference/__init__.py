"""How well a solution fits, how uncertain it is, and tests of its parts."""
