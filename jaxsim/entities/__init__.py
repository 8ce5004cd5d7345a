"""Handles on the parts of a scene. They hold names and indices, and no arrays."""
