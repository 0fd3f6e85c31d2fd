"""Strokes, points and text on Matplotlib's Agg renderer, in units from the top left corner.

Matplotlib's Axes and ticks cost several times the drawing itself, and more than a ladder's fitting,
so charts go straight to its renderer. Text is never read as mathematics here: a `$` is a `$`.
"""

import io
import logging
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any, cast

import numpy as np
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgba
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Bbox
from PIL import Image

from hoggfit.plots.chart import INK, Mark

PIXELS = 1.5  # to a unit, which is also a point of type and of line width
_LONGEST_TEXT = 400
# For the scripts that DejaVu Sans lacks, if they are installed.
_FALLBACKS = (
    "Noto Sans CJK JP", "Noto Sans CJK SC", "WenQuanYi Micro Hei", "Droid Sans Fallback",
    "Arial Unicode MS", "Hiragino Sans", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI",
    "Noto Sans Devanagari", "Noto Sans Thai",
)  # fmt: skip


# Few of those have a bold face, which is no news to the user.
logging.getLogger("matplotlib.font_manager").addFilter(lambda record: "font weight" not in str(record.msg))


@cache
def _font(size: float, bold: bool, ascii_only: bool) -> FontProperties:
    installed = set() if ascii_only else {font.name for font in fontManager.ttflist}
    families = ["DejaVu Sans", *(name for name in _FALLBACKS if name in installed)]
    return FontProperties(family=families, style="normal", weight="bold" if bold else "normal", size=size)


@cache
def _ruler() -> RendererAgg:
    return RendererAgg(1, 1, 72 * PIXELS)


@contextmanager
def _typeset(text: str, size: float, bold: bool) -> Iterator[tuple[str, FontProperties]]:
    shown = "".join(" " if unicodedata.category(c) in ("Cc", "Cs") else c for c in text[:_LONGEST_TEXT])
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a missing glyph is shown as a box
        yield shown, _font(size, bold, shown.isascii())


@lru_cache(maxsize=8192)
def width_of(text: str, size: float, bold: bool = False) -> float:
    with _typeset(text, size, bold) as (shown, font):
        return _ruler().get_text_width_height_descent(shown, font, ismath=False)[0] / PIXELS


def shortened(text: str, room: float, size: float, bold: bool = False) -> str:
    """Cut from the middle, since names that start alike often differ at their ends."""
    shown, kept = text, min(len(text), _LONGEST_TEXT)
    while (width := width_of(shown, size, bold)) > room and kept > 2:
        kept = max(2, min(kept - 1, int(kept * room / width)))
        shown = f"{text[: kept - kept // 2]}…{text[-(kept // 2) :]}"
    return shown


@lru_cache(maxsize=1024)
def _stamp(text: str, size: float, bold: bool, colour: str) -> np.ndarray:
    """Return the text as an image. Glyphs are dear, and the models of a ladder share most of their words."""
    height = round(1.6 * size * PIXELS)
    renderer = RendererAgg(int(width_of(text, size, bold) * PIXELS) + 6, height, 72 * PIXELS)
    pen = renderer.new_gc()
    pen.set_foreground(colour)
    with _typeset(text, size, bold) as (shown, font):
        renderer.draw_text(pen, 2, round(height / 2 + 0.36 * size * PIXELS), shown, font, 0)
    return np.array(renderer.buffer_rgba())


class Canvas:
    def __init__(self, width: float, height: float) -> None:
        self._height = round(height * PIXELS)
        self._agg = RendererAgg(round(width * PIXELS), self._height, 72 * PIXELS)
        self._pixels = np.asarray(self._agg.buffer_rgba())
        self._pixels[:] = 255
        self._placing = Affine2D().scale(PIXELS, -PIXELS).translate(0, self._height)
        self._plain = self._agg.new_gc()

    def text(
        self,
        x: float,
        y: float,
        text: str,
        size: float,
        colour: str = INK,
        align: float = 0.0,
        bold: bool = False,
        upright: bool = False,
    ) -> None:
        """`align` is the share of the text that lies left of `x`; `y` is its middle."""
        if not text:
            return
        stamp = np.rot90(_stamp(text, size, bold, colour), int(upright))
        left = x * PIXELS - 2 - align * (stamp.shape[1] - 5)
        bottom = self._height - y * PIXELS - stamp.shape[0] / 2
        self._agg.draw_image(self._plain, round(left), round(bottom), np.ascontiguousarray(stamp[::-1]))

    def draw(self, mark: Mark, within: tuple[float, float, float, float] | None = None) -> None:
        """Draw a mark whose x and y are in canvas units, clipped to (left, top, right, bottom)."""
        pen: Any = self._agg.new_gc()
        colour, path = to_rgba(mark.colour, mark.alpha), Path(np.column_stack([mark.x, mark.y]))
        if not len(path):
            return
        pen.set_foreground(colour, isRGBA=True)
        pen.set_linewidth({"dots": 0, "rings": 1.2}.get(mark.kind, mark.size))
        if within:
            left, top, right, bottom = within
            pen.set_clip_rectangle(Bbox(self._placing.transform([[left, bottom], [right, top]])))
        if mark.kind in ("dots", "rings"):
            pen.set_snap(False)
            fill = colour if mark.kind == "dots" else to_rgba("white")
            sizing = Affine2D().scale(mark.size * PIXELS)
            self._agg.draw_markers(pen, Path.unit_circle(), sizing, path, self._placing, fill)
            return
        if mark.kind == "dashes":
            pen.set_dashes(0, [4, 3])
        pen.set_joinstyle("bevel")
        self._agg.draw_path(pen, path, self._placing, colour if mark.kind == "area" else None)

    def png(self) -> bytes:
        """With a palette, the file is written faster and is under half the size."""
        image = Image.fromarray(self._pixels).quantize(256, Image.Quantize.FASTOCTREE)
        palette = np.array(image.getpalette("RGB"), dtype=np.uint8).reshape(-1, 3)
        palette[cast(int, image.getpixel((0, 0)))] = 255  # averaging leaves the paper a shade off white
        image.putpalette(palette.tobytes(), "RGB")
        image.save(file := io.BytesIO(), "png", compress_level=2)
        return file.getvalue()
