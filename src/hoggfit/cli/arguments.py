"""From the words of a command, and its TOML file, to flat option values."""

import argparse
import os
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any, NoReturn, get_args, get_type_hints

from hoggfit.documents import Json
from hoggfit.errors import InputError
from hoggfit.jobs.options import flag, suggest

ALIASES = {"run": ["--run-id", "--run_id", "--model"]}
POSITIONAL = "folder"
TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class _Help(argparse.HelpFormatter):
    def _format_args(self, action: argparse.Action, default_metavar: str) -> str:
        return "" if action.const == "true" else super()._format_args(action, default_metavar)


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(formatter_class=_Help, allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See: {self.prog} --help")


def _truth(text: str) -> bool:
    try:
        return TRUTH[text.lower()]
    except KeyError:
        raise ValueError(text) from None


_READERS: dict[type, tuple[Callable[[str], Any], str]] = {
    bool: (_truth, "true or false"),
    int: (int, "a whole number"),
    float: (float, "a number"),
    str: (str, "text"),
}


def _types(kinds: Sequence[type]) -> dict[str, type]:
    hints = {name: hint for kind in kinds for name, hint in get_type_hints(kind).items()}
    return {name: (get_args(hint) or [hint])[0] for name, hint in hints.items()}


def add_options(parser: argparse.ArgumentParser, kinds: Sequence[type]) -> None:
    """Make an option of each field. Values stay text until `read_values`."""
    types = _types(kinds)
    for entry in (entry for kind in kinds for entry in fields(kind)):
        name = entry.name
        note = (
            "" if entry.default in (MISSING, None) or types[name] is bool else f" (default: {entry.default})"
        )
        described = (entry.metadata["help"] + note).replace("%", "%%")
        if name == POSITIONAL:
            parser.add_argument(name, help=described)
            continue
        shape: Json = {"nargs": "?", "const": "true"} if types[name] is bool else {}
        parser.add_argument(flag(name), help=described, **shape)
        # `mlflow run` passes every parameter as `--some_name value`, switches too.
        if spellings := [f"--{name}"] * ("_" in name) + ALIASES.get(name, []):
            parser.add_argument(*spellings, dest=name, help=argparse.SUPPRESS, **shape)


def attach_values(words: Sequence[str]) -> list[str]:
    """`mlflow run` writes `--missing -999,unknown`, where argparse would see two options. Add the "="."""
    joined: list[str] = []
    for word in words:
        if joined and re.fullmatch(r"--[\w-]+", joined[-1]) and re.match(r"-(?!-[a-z]|h$)", word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def read_values(given: Mapping[str, str | None], kinds: Sequence[type]) -> Json:
    """Return typed values: the file's, overridden by the command's. An empty value is one not given."""
    types = _types(kinds)
    texts = {name: text for name, text in given.items() if text}
    if config := texts.pop("config", None):
        texts = _read_config(Path(config), list(types)) | texts
    values = {}
    for name, text in texts.items():
        read, wanted = _READERS[types[name]]
        try:
            values[name] = read(text)
        except ValueError:
            raise InputError(f'{flag(name)} must be {wanted}, not "{text}".') from None
    return values


def _read_config(file: Path, known: list[str]) -> dict[str, str]:
    try:
        entries = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"--config: cannot read {file}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{file} is not valid TOML: {error}.") from None
    texts = {}
    for key, value in entries.items():
        name = key.replace("-", "_")
        if name not in known:
            raise InputError(f'{file}: there is no option "{key}".{suggest(name, known)}')
        if isinstance(value, dict):
            raise InputError(f'{file}: "{key}" takes one value, not a table.')
        separator = "," if name == "models" else "; "
        texts[name] = separator.join(map(str, value)) if isinstance(value, list) else str(value)
    # A scheduled job may start anywhere, so its table is looked for beside the file first.
    if texts.get("data") and os.path.exists(beside := file.parent / texts["data"]):
        texts["data"] = str(beside)
    return {name: text for name, text in texts.items() if text}
