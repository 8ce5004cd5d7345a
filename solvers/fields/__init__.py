"""Force fields: accelerations that act on the matter of every solver."""
