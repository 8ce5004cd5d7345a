"""The functional core: models, states, and the loops over time and environments."""
