"""Whether a challenger may replace the champion. Nothing here knows of MLflow. It is promoted only if

1. it serves all that the champion serves (`service`);
2. its table is a credible successor (`history`), with plausible new rows (`plausibility`);
3. it is not clearly worse, on the shared rows or the new ones (`accuracy`);
4. its predictions have moved no further than the data explain (`movement`).
"""

from hoggfit.retraining.candidate import Candidate, Ledger
from hoggfit.retraining.decision import NO_SUSPECTS, Decision, incomparable, judge
from hoggfit.retraining.finding import Principle

__all__ = ["NO_SUSPECTS", "Candidate", "Decision", "Ledger", "Principle", "incomparable", "judge"]
