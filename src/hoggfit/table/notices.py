"""What the user is told about a table."""

import logging
from collections.abc import Callable

type Tell = Callable[[str], None]


def tell(told: list[str], source: str, text: str) -> None:
    """Log a notice once, however many models read the table, and keep it for the summary."""
    if text not in told:
        told.append(text)
        logging.getLogger("hoggfit").warning("%s: %s", source, text)
