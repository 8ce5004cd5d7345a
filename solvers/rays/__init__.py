"""Casting rays at everything in a scene, for cameras and sensors. Read `cast.py` first."""
