"""Articulated rigid bodies in reduced coordinates. `step.py` is the place to start reading."""
