"""The copy of hoggfit's code that a logged model carries.

MLflow puts it first on the import path. So it is named for its content, and can shadow neither the installed
hoggfit nor another model's copy.
"""

import re
from pathlib import Path

from hoggfit.cache import source_hash

_PACKAGE = Path(__file__).parents[1]
_NOT_FOR_SCORING = {"cli", "jobs", "retraining", "report", "plots", "workflow", "checks", "inference"}
_IMPORT = re.compile(rf"^(\s*(?:from|import) ){_PACKAGE.name}\b", re.MULTILINE)


def copy_code(folder: Path) -> Path:
    """Write the package into a folder, and return its path."""
    files = [
        file
        for file in sorted(_PACKAGE.rglob("*.py"))
        if file.relative_to(_PACKAGE).parts[0] not in _NOT_FOR_SCORING
    ]
    package = folder / f"hoggfit_{source_hash(*files)[:12]}"
    for file in files:
        copy = package / file.relative_to(_PACKAGE)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(_IMPORT.sub(rf"\g<1>{package.name}", file.read_text("utf-8")), "utf-8")
    return package
