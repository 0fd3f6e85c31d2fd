"""Text becomes a specification; a specification and a table become design arrays."""

from hoggfit.formula.design import Design, GroupTerm, Predictor
from hoggfit.formula.encoding import Encoding, Roles
from hoggfit.formula.expression import Expression
from hoggfit.formula.learning import learn
from hoggfit.formula.statements import Formula, parse
from hoggfit.formula.transform import Transform
from hoggfit.formula.variables import Variable

__all__ = [
    "Design",
    "Encoding",
    "Expression",
    "Formula",
    "GroupTerm",
    "Predictor",
    "Roles",
    "Transform",
    "Variable",
    "learn",
    "parse",
]
