"""A file for each way to model zeros apart from a family, which defines `WRAPPER`."""
