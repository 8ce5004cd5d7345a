"""The facade: it holds the current model and state, and nothing of the physics."""
