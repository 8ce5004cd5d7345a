"""The finite element method on linear tetrahedra. Read `step.py`, then `elements.py`."""
