"""A file for each likelihood, which defines `FAMILY`."""
