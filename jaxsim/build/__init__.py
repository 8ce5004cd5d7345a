"""From a description to a `Model` and a `SimState`."""
