"""A chart as plain data: what is shown, with nothing of how it is rendered."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from hoggfit.documents import Json

INK, GREY, FAINT = "#1f2933", "#66727f", "#a7b0ba"
# Okabe and Ito's colours, which stay apart under colour blindness.
BLUE, RED, GREEN, ORANGE, PURPLE, SKY = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"
PALETTE = (BLUE, ORANGE, GREEN, PURPLE, SKY, RED, INK)


@dataclass(frozen=True)
class Axis:
    """With `categories`, positions are 0, 1, ..., from the left or from the top.

    `notes` go to the right of a vertical axis's categories. Dates are days since 1970.
    """

    label: str = ""
    scale: Literal["linear", "log", "date", "percent", "whole"] = "linear"
    categories: Sequence[str] = ()
    notes: Sequence[str] = ()
    limits: tuple[float, float] | None = None


@dataclass(frozen=True)
class Mark:
    """A NaN breaks a line, and separates the polygons of an area. A `label` goes in the legend."""

    kind: Literal["dots", "rings", "line", "dashes", "area", "text"]
    x: np.ndarray
    y: np.ndarray
    colour: str
    size: float
    alpha: float
    label: str
    texts: Sequence[str] = ()


@dataclass(frozen=True)
class Panel:
    title: str
    x: Axis
    y: Axis
    marks: Sequence[Mark]


@dataclass(frozen=True)
class Chart:
    title: str
    subtitle: str
    panels: Sequence[Panel]
    height: float  # of each panel's plotting area; the chart is 900 wide
    columns: int = 3  # at most

    @property
    def packed(self) -> bytes:
        return pickle.dumps(self)


@dataclass(frozen=True)
class Order:
    """The `charts` to write, by path within `folder`, and the report's content and `figures`."""

    folder: Path
    charts: dict[str, Chart]
    report: Json | None = None
    figures: dict[str, Chart] = field(default_factory=dict)


def _mark(kind: Any, x: ArrayLike, y: ArrayLike, *style: Any) -> Mark:
    xs, ys = (np.array(each, dtype=float).ravel() for each in np.broadcast_arrays(x, y))
    return Mark(kind, xs, ys, *style)


def _pieces(*corners: ArrayLike) -> np.ndarray:
    return np.stack(np.broadcast_arrays(*corners, np.nan), axis=-1).ravel()


def dots(
    x: ArrayLike, y: ArrayLike, colour: str = BLUE, size: float = 3.2, label: str = "", hollow: bool = False
) -> Mark:
    return _mark("rings" if hollow else "dots", x, y, colour, size, 1.0, label)


def cloud(x: ArrayLike, y: ArrayLike, colour: str = GREY, label: str = "") -> Mark:
    """Points that get smaller and fainter as they get more."""
    crowding = np.size(x) ** -0.25 if np.size(x) else 1.0
    size, alpha = np.clip(9 * crowding, 1.5, 3.2), np.clip(2.2 * crowding, 0.3, 0.9)
    return _mark("dots", x, y, colour, float(size), float(alpha), label)


def line(
    x: ArrayLike, y: ArrayLike, colour: str = BLUE, width: float = 1.8, label: str = "", dashed: bool = False
) -> Mark:
    return _mark("dashes" if dashed else "line", x, y, colour, width, 1.0, label)


def spans(
    at: ArrayLike,
    low: ArrayLike,
    high: ArrayLike,
    colour: str = BLUE,
    width: float = 1.8,
    label: str = "",
    across: bool = False,
) -> Mark:
    """Upright strokes from `low` to `high`, or level ones `across`."""
    at, low, high = np.broadcast_arrays(at, low, high)
    places, ends = _pieces(at, at), _pieces(low, high)
    return line(*((ends, places) if across else (places, ends)), colour, width, label)


def rule(at: float, upright: bool = False, colour: str = GREY, label: str = "") -> Mark:
    """A dashed line across the whole panel."""
    ends = [-np.inf, np.inf]
    return line(at if upright else ends, ends if upright else at, colour, 1.0, label, dashed=True)


def band(
    x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str = BLUE, alpha: float = 0.2, label: str = ""
) -> Mark:
    x, low, high = np.array(np.broadcast_arrays(x, low, high), dtype=float)
    kept = np.isfinite([x, low, high]).all(axis=0)
    outline = np.r_[x[kept], x[kept][::-1]], np.r_[low[kept], high[kept][::-1]]
    return _mark("area", *outline, colour, 0.0, alpha, label)


def boxes(
    left: ArrayLike,
    right: ArrayLike,
    low: ArrayLike,
    high: ArrayLike,
    colour: str = BLUE,
    alpha: float = 0.45,
    label: str = "",
) -> Mark:
    left, right, low, high = np.broadcast_arrays(left, right, low, high)
    outlines = _pieces(left, right, right, left), _pieces(low, low, high, high)
    return _mark("area", *outlines, colour, 0.0, alpha, label)


def tags(x: ArrayLike, y: ArrayLike, texts: Sequence[str], colour: str = INK) -> Mark:
    """Words beside points."""
    return _mark("text", x, y, colour, 11.0, 1.0, "", list(texts))
