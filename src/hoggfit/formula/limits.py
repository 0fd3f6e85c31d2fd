"""Sizes past which a formula is refused. docs/formulas.md lists them."""

MAX_CHARACTERS = 20_000
MAX_NESTING = 30
MAX_COLUMNS = 2_000
MAX_CELLS = 250_000_000
MAX_GROUP_COLUMNS = 50
MAX_GROUP_TERMS = 50
MAX_INTERACTION = 8
MAX_DEGREE = 20
