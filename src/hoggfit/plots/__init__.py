"""Figures, from a fit and its training design.

A fit is first reduced to small charts (`gallery`), which are then rendered (`layout`). The two halves share
no heavy import, so the second can run in a lean process of its own.
"""
