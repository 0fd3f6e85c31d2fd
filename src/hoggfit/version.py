"""The version, as a module because a served model carries the code and no package metadata."""

__version__ = "0.1.0"
