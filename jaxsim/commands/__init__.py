"""The commands that inspect saved files. Each prints a report, and returns an exit status."""
