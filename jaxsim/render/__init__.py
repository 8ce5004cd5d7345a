"""Cameras, in JAX. `picture.py` makes one picture, and `camera.py` is what users hold."""
