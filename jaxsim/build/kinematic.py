"""The kinematic solver's model and state: those of rigid bodies that nothing moves or touches."""

from .rigid import build, row_counts

__all__ = ["build", "row_counts"]
