"""Smoothed particle hydrodynamics, for liquids."""
