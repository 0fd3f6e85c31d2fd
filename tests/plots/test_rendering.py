import io
import warnings
from itertools import pairwise

import numpy as np
import pytest
from PIL import Image

from hoggfit.plots import wording
from hoggfit.plots.canvas import shortened, width_of
from hoggfit.plots.chart import Axis, Chart, Panel, band, dots, line
from hoggfit.plots.layout import render
from hoggfit.plots.scales import Scale


def pixels(*marks, x=None, title="title"):
    with warnings.catch_warnings(action="error"):
        png = render(Chart(title, "", [Panel("", x or Axis(title), Axis(title), marks)], 200))
    return np.array(Image.open(io.BytesIO(png)).convert("RGB"), dtype=int)


def test_points_land_where_their_values_say():
    colours = {"#ff0000": (1, 0), "#00ff00": (10, 3), "#0000ff": (1000, 4)}
    image = pixels(*(dots(*at, colour, 5) for colour, at in colours.items()), x=Axis(scale="log"))
    centres = [np.argwhere(np.abs(image - 255 * pure).sum(axis=2) < 40).mean(axis=0) for pure in np.eye(3)]
    first, second, third = centres
    np.testing.assert_allclose((second - first) / (third - first), [3 / 4, 1 / 3], atol=0.01)
    assert third[0] < first[0] and third[1] > first[1]
    assert (image[0, 0] == 255).all()


def test_dollars_are_drawn_and_not_read_as_mathematics():
    assert width_of("$x$", 11) > 2.5 * width_of("x", 11)
    assert (pixels(title=r"$\nonsense^^$") != pixels(title=r"\nonsense^^")).any()


@pytest.mark.parametrize("text", ["東京 größe", "a\nb\0\x1b[31m", "\ud800", "x" * 100_000, " "], ids=range(5))
def test_any_text_stays_inside_the_image(text):
    assert (pixels(title=text)[:, -8:] == 255).all()


def test_a_long_name_keeps_both_ends():
    short = shortened("Commercial fleet, region number 17", 110, 10)
    assert short.startswith("Comm") and short.endswith("17") and width_of(short, 10) <= 110


@pytest.mark.parametrize("scale", ["linear", "log", "date", "percent", "whole"])
@pytest.mark.parametrize(
    "values", [[], [0.0], [5.0, 5.0], [np.nan, np.inf], [-1e308, 1e308], [1e-200, 1e200]]
)
def test_degenerate_values_still_render(values, scale):
    image = pixels(line(values, values), band(values, values, values), x=Axis(scale=scale))
    assert image.shape[1] == 1350


@pytest.mark.parametrize(
    ("low", "high"), [(0, 1), (-3e-19, 7e-19), (1e9, 1e9 + 3), (2e14, 9e15), (1935, 1954)]
)
def test_tick_labels_state_their_values(low, high):
    ticks, labels = Scale(Axis(), [np.array([low, high], dtype=float)]).ticks(6)
    read = [float(label.replace(",", "").replace("−", "-")) for label in labels]
    assert len(ticks) >= 2 and all(a < b for a, b in pairwise(read))
    np.testing.assert_allclose(read, ticks, atol=1e-6 * (high - low), rtol=0)


def test_date_ticks_name_their_days():
    days = np.array(["2019-06-01", "2022-06-01"], dtype="datetime64[D]").astype(float)
    ticks, labels = Scale(Axis(scale="date"), [days]).ticks(5)
    assert labels == ["2020", "2021", "2022"]
    assert str(np.datetime64(int(ticks[0]), "D")) == "2020-01-01"


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (2.2399, 0.108, "2.24"),
        (-1_000_000_003.27, 0.5, "−1,000,000,003.27"),
        (3.14159e-9, 2e-11, "3.142e−9"),
        (-0.0001, 0.3, "0.00"),
        (68_123.4, None, "68,123"),
        (0.0, 0.0, "0"),
        (None, None, "–"),
    ],
)
def test_numbers_are_rounded_to_their_error(value, error, text):
    assert wording.number(value, error) == text
