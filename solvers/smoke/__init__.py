"""Smoke in incompressible air, on a staggered grid."""
