"""Sensors: `measures.py` has their true values, and `readings.py` their flaws and memory."""
