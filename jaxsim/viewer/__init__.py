"""The viewer: live in `viewer.py`, and as a page that needs no server in `page.py`."""
