"""Figures and the report, from a fit and its training design.

A fit is first reduced to small charts (`gallery`), which are then rendered (`order`). The two halves
share no heavy import, so a `Painter` can do the second in a lean process of its own.
"""

from hoggfit.plots.painter import Painter, draw_ladder, draw_model

__all__ = ["Painter", "draw_ladder", "draw_model"]
