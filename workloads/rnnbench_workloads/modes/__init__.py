"""How a spec is run: as a short program in plain Paddle, which a repro script prints as it is."""
