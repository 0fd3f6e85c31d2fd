"""The four principles, applied in turn."""

from dataclasses import dataclass, field

import numpy as np

from hoggfit.arrays import Ints
from hoggfit.errors import InputError
from hoggfit.retraining.accuracy import Comparison, clearly_worse, compare
from hoggfit.retraining.candidate import Candidate, Ledger
from hoggfit.retraining.evidence import Evidence
from hoggfit.retraining.finding import Finding, Keys, Principle
from hoggfit.retraining.history import broken_history
from hoggfit.retraining.lineage import Lineage
from hoggfit.retraining.movement import unexplained_move
from hoggfit.retraining.night import Night
from hoggfit.retraining.plausibility import implausible_rows
from hoggfit.retraining.service import changed_response, lost_service
from hoggfit.table import Table

NO_SUSPECTS: Keys = np.zeros(0, dtype=np.uint64)


@dataclass(frozen=True)
class Decision:
    findings: list[Finding]  # none for a challenger that is to be promoted
    ledger: Ledger  # the challenger's
    evidence: Evidence | None = None
    comparisons: list[Comparison] = field(default_factory=list)

    def explain(self) -> str:
        sentences = [finding.text for finding in self.findings]
        if self.evidence and self.findings:
            sentences.append(self.evidence.champion_error())
        elif self.evidence:
            sentences.append(
                f"On {self.evidence.new_rows:,} new rows and the shared ones, nothing speaks against it."
            )
            if self.comparisons:
                sentences.append(f"Its log score differs by {' and by '.join(map(str, self.comparisons))}.")
        return " ".join(sentences)


def judge(
    champion: Candidate | None, challenger: Candidate, table: Table, suspects: Keys = NO_SUSPECTS
) -> Decision:
    """`table` is the challenger's, and `suspects` are those of the version held before it."""
    own = Lineage.trace(challenger, table)
    used = np.flatnonzero(own.twins >= 0)
    inputs = np.zeros(len(challenger.rows), dtype=np.uint64)
    inputs[own.twins[used]] = own.inputs[used]
    ledger = Ledger(inputs, np.zeros(len(inputs), dtype=np.int64), suspects)
    if champion is None:
        return Decision([], ledger)
    if finding := changed_response(champion, challenger):
        return Decision([finding], ledger)
    try:
        return _contest(Night(champion, challenger, table.take(used)), own.twins[used], ledger)
    except InputError as error:
        return Decision([incomparable(error)], ledger)


def _contest(night: Night, stored: Ints, ledger: Ledger) -> Decision:
    """`stored` gives each row's position among the challenger's own, and in its ledger."""
    findings = [lost_service(night), broken_history(night) or implausible_rows(night, ledger.suspects)]
    comparisons: list[Comparison] = []
    if not any(findings):  # scores and moves mean nothing on a table that is not to be believed
        comparisons = compare(night, night.challenger.rows["elpd_loo"].to_numpy()[stored])
        findings = [clearly_worse(comparisons) or unexplained_move(night)]
    found = [finding for finding in findings if finding]

    ages = ledger.ages.copy()
    ages[stored[night.shared]] = night.past_ages[night.lineage.twins[night.shared]] + bool(len(night.new))
    # A night that is held for another reason must not clear the suspicion.
    suspects = next((each.suspects for each in found if each.suspects is not None), ledger.suspects)
    return Decision(found, Ledger(ledger.inputs, ages, suspects), Evidence.of(night), comparisons)


def incomparable(error: InputError) -> Finding:
    return Finding(Principle.SERVICE, f"The champion cannot be compared with it: {error}")
