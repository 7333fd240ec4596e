"""Finding the garbage among a solver's values, and keeping it from the models.

A sentinel is known on its face. Any other odd value may be a true peak, so it is only a suspect
until a run beside it agrees with it, or with what the other results led one to expect.
"""

import logging
from collections.abc import Iterable, Mapping

import numpy as np

from leadline.garbage_rules import OutputRules, rules_for
from leadline.journal import Journal
from leadline.problem.evaluation import Evaluation
from leadline.problem.flags import TRUE, Flag, Review
from leadline.wording import first_few

log = logging.getLogger("leadline")

# All values are looked at again whenever their number has grown by this factor.
REVIEW_GROWTH = 1.1


class Screen:
    """Writes the flags of a journal's results. Making one reviews those that it has."""

    def __init__(self, journal: Journal) -> None:
        self._journal, self._history = journal, journal.history
        self.review()

    def review(self) -> None:
        """Hold every value against the others of its output, until no flag changes."""
        history = self._history
        self._reviewed = len(history.evaluations)
        while True:
            self._rules = rules_for(history)
            # A test that confirms a huge value is huge itself, and must not be flagged first.
            flags = [flag for each in self._rules.values() for flag in each.rulings()]
            flags = flags or [flag for each in self._rules.values() for flag in each.changes()]
            if not flags:
                return
            self._record(flags)

    def take_in(self, result: Evaluation) -> None:
        """Look at the journal's latest result, before the planner is told of it."""
        rules, values = self._rules, result.outputs.items()
        is_news = any(name not in rules or rules[name].is_news(value) for name, value in values)
        is_due = len(self._history.evaluations) >= REVIEW_GROWTH * self._reviewed
        if is_news or is_due or self._is_a_test(result):
            self.review()
        if result.id not in self._history.flags:
            self._record(filter(None, (self._rules[k].flag_new(result) for k in result.outputs)))

    def suspect(self, outliers: Mapping[str, Mapping[int, float]]) -> None:
        """Take in what a fit found: by output, rows of the modelled results and expected values."""
        history, flags = self._history, []
        for name, rows in outliers.items():
            found = [(history.modelled[row], expected) for row, expected in rows.items()]
            if new := [each for each in found if name not in history.flags.get(each[0].id, ())]:
                rules = OutputRules(history, name, shared=set())
                flags += [flag for each in new if (flag := rules.flag_outlier(*each))]
        if flags:
            self._record(flags)
            self.review()  # A point that was run twice has had its test.

    def _is_a_test(self, result: Evaluation) -> bool:
        if not (suspects := self._history.suspects):
            return False
        x = self._history.space.encode([result.point, *(each.point for each in suspects)])
        return any(np.abs(x[1:] - x[0]).max(axis=1) <= [each.flag.reach for each in suspects])

    def _record(self, flags: Iterable[Flag]) -> None:
        if not (flags := tuple(flags)):
            return
        self._journal.append(Review(flags))
        if news := [each for each in flags if each.state not in ("suspect", "cleared", *TRUE)]:
            log.warning("Set aside: %s.", first_few([each.reason for each in news]))
