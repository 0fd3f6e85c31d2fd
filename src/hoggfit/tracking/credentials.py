"""Keeping the store's passwords and tokens out of all text. MLflow quotes its address in full."""

import logging
import os
import re
from urllib.parse import unquote

from hoggfit.errors import InputError

_ADDRESSES = ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI")  # which `mlflow.set_tracking_uri` sets too
_SECRETS = ("MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN", "DATABRICKS_TOKEN")
_USER = re.compile(r"(?<=://)\S*@")
_IN_QUERY = re.compile(r"(?i)(?:password|pwd|secret|token)(?:=|%3D)([^&;\s]+)")


def without_credentials(text: str) -> str:
    secrets = [os.environ.get(name, "") for name in _SECRETS]
    for address in (os.environ.get(name, "") for name in _ADDRESSES):
        if address.startswith("sqlite:"):
            continue
        if user := address.partition("://")[2].rpartition("@")[0]:
            text = text.replace(f"{user}@", "")
        secrets += [user.partition(":")[2], *_IN_QUERY.findall(address)]
    for secret in sorted({*secrets, *map(unquote, secrets)} - {""}, key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "***", text)
    return _USER.sub("", text)


def check_address(address: str) -> None:
    """Part of such a password would be taken for the host or the path, and so be shown and sent."""
    if re.match(r"https?://[^@]*[/?#].*@", address):
        raise InputError(
            'The password in the MLflow server\'s address has a "/", "?" or "#". Leave it out, and set '
            "MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD."
        )


def guard_mlflow_log() -> None:
    for handler in logging.getLogger("mlflow").handlers:
        handler.addFilter(_censor)


def _censor(record: logging.LogRecord) -> bool:
    record.msg, record.args = without_credentials(record.getMessage()), None
    if record.exc_info:
        record.exc_text = without_credentials(logging.Formatter().formatException(record.exc_info))
        record.exc_info = None
    return True
