"""Morphs and their files, read into descriptions on the host."""
