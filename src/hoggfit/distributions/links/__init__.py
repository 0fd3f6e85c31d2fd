"""A file for each link, which defines `LINK`."""
