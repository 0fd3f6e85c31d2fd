from dataclasses import replace

import pytest
from ladders import problem

from hoggfit.retraining import NO_SUSPECTS, Candidate, judge
from hoggfit.table import read_table
from hoggfit.workflow.ladder import climb


class Job:
    """The nightly job with no store: real fits, and the champion in memory."""

    def __init__(self, first, formula, **options):
        self.options, self.champion, self.suspects = {"formula": formula, **options}, None, NO_SUSPECTS
        self.night(first)

    def judge(self, frame, **changes):
        """Return the decision on a table and its challenger, and promote nothing."""
        ladder = climb(problem(frame, **self.options | changes))
        challenger = Candidate(
            ladder.fits[ladder.best], ladder.problem.options, ladder.summary["rows_dropped"]
        )
        return judge(self.champion, challenger, read_table(frame), self.suspects), challenger

    def night(self, frame, force=False, **changes):
        decision, challenger = self.judge(frame, **changes)
        self.suspects = decision.ledger.suspects
        if force or not decision.findings:
            self.champion, self.suspects = replace(challenger, ledger=decision.ledger), NO_SUSPECTS
        return decision

    def holds(self, frame, principle, *words, **changes):
        decision, _ = self.judge(frame, **changes)
        assert principle in [finding.principle for finding in decision.findings], decision.explain()
        assert all(word in decision.explain() for word in words), decision.explain()

    def promotes(self, frame, **changes):
        decision = self.night(frame, **changes)
        assert not decision.findings, decision.explain()
        return decision


@pytest.fixture(scope="session")
def job():
    return Job
