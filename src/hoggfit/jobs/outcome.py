"""What a summary says of the registry, for callers that import nothing heavy."""

from hoggfit.documents import Json
from hoggfit.tracking.registry import CHALLENGER


def is_held(summary: Json) -> bool:
    return bool(summary.get("registry", {}).get("alias") == CHALLENGER)
