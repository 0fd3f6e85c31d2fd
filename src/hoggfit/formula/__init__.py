"""A formula's text becomes trees: its syntax, its arithmetic and the transform of its response."""
