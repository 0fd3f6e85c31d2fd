"""What a summary says of the registry, for callers that import nothing heavy."""

from typing import Any

from hoggfit.tracking.registry import CHALLENGER


def is_held(summary: dict[str, Any]) -> bool:
    return bool(summary.get("registry", {}).get("alias") == CHALLENGER)
