"""A file for each kind of term, which defines `TERM`."""
