"""Users' names as MLflow keys and file names. One bad key would lose a whole batch."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

LONGEST_KEY = 250


def _readable(name: str) -> str:
    text = re.sub(r"[:~]", ".", unicodedata.normalize("NFC", name))
    text = re.sub(r"[`)\]]", "", text)
    text = re.sub(r"[^\w /.\-]+", "_", text)
    # MLflow takes a key for a path, so no part of it may be empty or consist of dots.
    return "/".join(part.strip(" .") or "_" for part in text.split("/"))


def _digest(name: str) -> str:
    return hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:8]


def safe_keys(names: Iterable[str]) -> dict[str, str]:
    """Map each name to its own valid key: `sd(1|g)` to `sd_1_g`, with a digest where two would clash."""
    keys = {name: _readable(name) for name in names}
    uses = Counter(key.casefold() for key in keys.values())  # some databases ignore letter case
    return {
        name: f"{key[: LONGEST_KEY - 9]}-{_digest(name)}"
        if uses[key.casefold()] > 1 or len(key) > LONGEST_KEY
        else key
        for name, key in keys.items()
    }


def safe_file_name(name: str) -> str:
    """Return a name that every file system and URI takes, different for different names."""
    plain = re.sub(r"[^a-z0-9_-]+", "_", name.lower())[:60]
    return name if name and plain == name else f"{plain}-{_digest(name)}"
