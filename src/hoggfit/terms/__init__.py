"""The terms of a linear predictor: how each is written, what it learns and the columns that it makes."""
