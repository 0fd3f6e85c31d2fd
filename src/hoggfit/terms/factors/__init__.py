"""A file for each kind of factor, which defines `FACTOR`."""
