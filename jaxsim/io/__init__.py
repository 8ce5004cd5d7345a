"""Saved scenes and states. Nothing here knows a solver; docs/format.md specifies the bytes."""
