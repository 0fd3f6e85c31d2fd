"""A formula and a table become the arrays that a model is fitted to, or predicts from."""

from hoggfit.design.arrays import Design, encode_new_rows
from hoggfit.design.encoding import Encoding, Roles
from hoggfit.design.formula import Formula, parse
from hoggfit.design.learning import learn

__all__ = ["Design", "Encoding", "Formula", "Roles", "encode_new_rows", "learn", "parse"]
