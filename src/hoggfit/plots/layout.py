"""Lay a chart out on a canvas: heading, legend, then a grid of panels."""

import textwrap
from dataclasses import replace

import numpy as np

from hoggfit.plots.canvas import Canvas, shortened, width_of
from hoggfit.plots.chart import FAINT, GREY, INK, Chart, Mark, Panel, line, spans
from hoggfit.plots.scales import Scale

WIDTH, _EDGE, _GUTTER = 900, 16, 20
_TITLE, _TEXT, _TICK = 16.0, 12.0, 11.0  # sizes of type
_LINE, _KEY = 18, 24  # the height of a line of text, and the width of a key in the legend
_GRID = "#e9ecef"


class _Frame:
    """A panel with its scales, and the room that its labels need on each side."""

    def __init__(self, panel: Panel, width: float, height: float) -> None:
        self.panel = panel
        self.x = Scale(panel.x, [mark.x for mark in panel.marks])
        self.y = Scale(panel.y, [mark.y for mark in panel.marks], downward=True)
        self.y_ticks, labels = self.y.ticks(int(np.clip(height / 30, 3, 7)))
        self.y_labels = [shortened(label, 0.46 * width, _TICK) for label in labels]
        self.left = _widest(self.y_labels) + 6 + _LINE * bool(panel.y.label)
        self.right = _widest(list(panel.y.notes)) + 8 if panel.y.notes else 4


def _widest(texts: list[str]) -> float:
    return max((width_of(text, _TICK) for text in texts), default=0.0)


def render(chart: Chart) -> bytes:
    """Return the chart as a PNG."""
    count = len(chart.panels)
    columns = min(chart.columns, 2 if count == 4 else count)
    room = WIDTH - 2 * _EDGE
    cell = (room - _GUTTER * (columns - 1)) / columns
    frames = [_Frame(panel, cell, chart.height) for panel in chart.panels]
    subtitle, legend = textwrap.wrap(chart.subtitle, 130, max_lines=4, placeholder=" …"), _legend(chart, room)
    legend_top = 42 + _LINE * len(subtitle) + 3
    top = legend_top + (legend[-1][2] + _LINE if legend else 0)
    above = 6 + 18 * any(panel.title for panel in chart.panels)
    pitch = above + chart.height + 28 + _LINE * any(panel.x.label for panel in chart.panels)
    canvas = Canvas(WIDTH, top + pitch * -(-len(frames) // columns))

    canvas.text(_EDGE, 21, shortened(chart.title, room, _TITLE, True), _TITLE, bold=True)
    for index, words in enumerate(subtitle):
        canvas.text(_EDGE, 42 + _LINE * index, shortened(words, room, _TEXT), _TEXT, GREY)
    for mark, x, y in legend:
        _draw_key(canvas, mark, _EDGE + x, legend_top + y)
    for index, frame in enumerate(frames):
        row, column = divmod(index, columns)
        aligned = [
            f for f in frames[column::columns] if bool(f.panel.y.categories) == bool(frame.panel.y.categories)
        ]
        x, y = _EDGE + column * (cell + _GUTTER), top + row * pitch + above
        left, right = x + max(f.left for f in aligned), x + cell - max(f.right for f in aligned)
        box = (left, y, right, y + chart.height)
        _draw_axes(canvas, frame, box, x, cell)
        _draw_marks(canvas, frame, box)
    return canvas.png()


def _legend(chart: Chart, room: float) -> list[tuple[Mark, float, float]]:
    """Return one mark for each label, with its place."""
    labelled = {mark.label: mark for panel in chart.panels for mark in panel.marks if mark.label}
    placed, x, y = [], 0.0, 0.0
    for label, mark in labelled.items():
        label = shortened(label, room / 2, _TEXT)
        width = _KEY + width_of(label, _TEXT)
        if x + width > room:
            x, y = 0.0, y + _LINE
        placed.append((replace(mark, label=label), x, y))
        x += width + 18
    return placed


def _draw_key(canvas: Canvas, mark: Mark, x: float, y: float) -> None:
    if mark.kind == "area":
        shape = [[0, 18, 18, 0], [-5, -5, 5, 5]]
    elif mark.kind in ("dots", "rings"):
        shape, mark = [[9], [0]], replace(mark, size=max(mark.size, 2.8), alpha=max(mark.alpha, 0.7))
    else:
        shape, mark = [[0, 18], [0, 0]], replace(mark, size=max(mark.size, 1.4))
    canvas.draw(replace(mark, x=x + np.array(shape[0]), y=y + np.array(shape[1])))
    canvas.text(x + _KEY, y, mark.label, _TEXT)


def _x_ticks(scale: Scale, length: float) -> tuple[np.ndarray, list[str]]:
    """Return as many ticks as there is room to label."""
    for most in range(int(np.clip(length / 45, 3, 9)), 1, -1):
        ticks, labels = scale.ticks(most)
        gap = length * np.diff(scale.shares(ticks)).min(initial=1.0)
        if scale.axis.categories and scale.axis.scale == "whole":  # numbers cannot be cut, but can be skipped
            every = int((_widest(labels) + 2) // gap) + 1
            return ticks[::every], labels[::every]
        if scale.axis.categories:
            return ticks, [shortened(label, gap - 3, _TICK) for label in labels]
        if _widest(labels) + 8 < gap:
            return ticks, labels
    return ticks[:1], labels[:1]


def _draw_axes(
    canvas: Canvas, frame: _Frame, box: tuple[float, float, float, float], start: float, cell: float
) -> None:
    (left, top, right, bottom), panel = box, frame.panel
    x_ticks, x_labels = _x_ticks(frame.x, right - left)
    xs = left + (right - left) * frame.x.shares(x_ticks)
    ys = bottom + (top - bottom) * frame.y.shares(frame.y_ticks)
    canvas.draw(spans(ys, left, right, _GRID, 0.7, across=True))
    if not panel.x.categories:
        canvas.draw(spans(xs, top, bottom, _GRID, 0.7))
    canvas.draw(line([left, right], bottom, FAINT, 0.7))
    canvas.draw(spans(xs, bottom, bottom + 3, FAINT, 0.7))
    for x, label in zip(xs, x_labels, strict=True):
        half = width_of(label, _TICK) / 2
        canvas.text(min(x, start + cell + 12 - half), bottom + 11, label, _TICK, GREY, align=0.5)
    for y, label in zip(ys, frame.y_labels, strict=True):
        canvas.text(left - 6, y, label, _TICK, INK if panel.y.categories else GREY, align=1)
    for y, note in zip(ys, panel.y.notes, strict=False):
        canvas.text(right + 8, y, note, _TICK)
    title_start = start if panel.y.categories else left
    title = shortened(panel.title, start + cell - title_start, _TEXT, True)
    canvas.text(title_start, top - 11, title, _TEXT, bold=True)
    label = shortened(panel.x.label, cell, _TEXT)
    middle = min((left + right) / 2, start + cell - width_of(label, _TEXT) / 2)
    canvas.text(middle, bottom + 28, label, _TEXT, align=0.5)
    label = shortened(panel.y.label, bottom - top + 36, _TEXT)
    canvas.text(start + 5, (top + bottom) / 2, label, _TEXT, align=0.5, upright=True)


def _draw_marks(canvas: Canvas, frame: _Frame, box: tuple[float, float, float, float]) -> None:
    left, top, right, bottom = box
    for mark in frame.panel.marks:
        xs = left + (right - left) * frame.x.shares(mark.x)
        ys = bottom + (top - bottom) * frame.y.shares(mark.y)
        if mark.kind != "text":
            canvas.draw(replace(mark, x=xs, y=ys), box)
        taken: list[tuple[float, float, float]] = []
        for x, y, text in zip(xs, ys, mark.texts, strict=False):
            text = shortened(text, 140, mark.size)
            width = width_of(text, mark.size)
            x = x + 7 if x + 7 + width < right else x - 7 - width
            is_free = not any(x < end and start < x + width and abs(y - at) < 12 for start, end, at in taken)
            if is_free and left <= x and top <= y <= bottom:
                canvas.text(x, y, text, mark.size, mark.colour)
                taken.append((x, x + width, y))
