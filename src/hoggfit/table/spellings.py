"""How people and programs write "missing", "true" and "false". All are compared in lower case."""

# No one names a category so.
NEVER_A_LABEL = frozenset(
    ("", "n/a", "#n/a", "#na", "nan", "null", "(null)", "[null]", "\\n", "<na>", "<null>", "#nv")
) | {"#value!", "#div/0!", "#ref!", "#num!", "#name?", "#null!"}
# Missing among numbers, dates and truth values, but possibly a label among labels.
MISSING_WORDS = (
    NEVER_A_LABEL
    | {"na", "n.a.", "n.a", "none", "nat", "missing", "(blank)", "-nan"}
    | {"-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", ".", "..", "?"}
)
TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "wahr", "ja", "vrai", "oui"), True),
    **dict.fromkeys(("false", "f", "no", "n", "falsch", "nein", "faux", "non"), False),
}
# Spaces of every kind, zero-width ones, NUL and a stray byte-order mark.
PADDING = "\0 \t\r\n\v\f\u00a0\u2002\u2003\u2007\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"
# A spreadsheet runs a cell that starts so, unless an apostrophe comes first.
FORMULA_START = r"[=+\-@\t\r]"


def is_missing_word(text: str) -> bool:
    return text.lower() in MISSING_WORDS


def truth_of(text: str) -> bool | None:
    return TRUTHS.get(text.lower())
