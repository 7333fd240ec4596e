"""The answer to a `LevelSet` goal."""

import functools
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.stats import beta, qmc

from leadline.entries import Run, unpacked
from leadline.problem.goals import LevelSet
from leadline.problem.inputs import Real
from leadline.problem.space import Space
from leadline.strategies.combinations import Tally
from leadline.strategies.ledger import key_array
from leadline.strategies.levels.assessment import scan
from leadline.strategies.levels.probabilities import confidence_of, score_bounds
from leadline.strategies.reduction.subject import affordable
from leadline.wording import shown_confidence

if TYPE_CHECKING:
    from leadline.surrogates.surrogate import Surrogate

VOLUME_POINTS, FILL_POINTS = 2**14, 1_024
# Points times results squared: all are assessed with up to 1,000 results.
VOLUME_WORK = VOLUME_POINTS * 1e6
COLUMNS = ("above", "below", "within", "epsilon", "eta")


class Volume(NamedTuple):
    """A share of the space, with a 95% interval."""

    estimate: float
    low: float
    high: float


class LevelSetResult:
    """The side of the threshold on which each candidate lies.

    Attributes:
        candidates: A DataFrame of the inputs, in the order and with the row numbers given.
        labels: For each, "above", "below", "margin" (within `margin` of the threshold), or
            "failed" where the oracle failed or is expected to.
        confidence: A lower bound on the probability that all other labels are right. It only
            certifies them if the goal was reached.
        margin_share: The share of the candidates that is labelled "margin".
        bounds: Lower bounds on the F-score, precision, recall, specificity and accuracy of
            `above`, which hold with the goal's confidence. Until the labels are certified, they
            rest on the candidates that were run, and on no prediction.
        probabilities: For each candidate, those of being `above`, `below` and `within` the margin,
            the `risk` of a wrong label, and Theorem 4.1's `epsilon` and `eta`.
    """

    def __init__(
        self,
        goal: LevelSet,
        run: Run,
        surrogate: "Surrogate",
        output: str,
        margin: float,
        reached: bool,
    ) -> None:
        self.threshold, self.margin = goal.threshold, margin
        self._goal, self._surrogate, self._output = goal, surrogate, output
        self._space: Space = surrogate.observations.space
        self.candidates = _table_of(run.tables[goal.output or ""], self._space)
        self._x, self._constrained = self._space.encode(self.candidates), run.constrained
        self.labels, self.probabilities = self._assess(self._x)
        self.probabilities.index = self.candidates.index
        self.confidence = confidence_of(float(self.probabilities["risk"].sum()))
        self.margin_share = float(np.mean(self.labels == "margin"))
        is_certified = reached and self.confidence >= goal.confidence
        self.bounds = score_bounds(self.labels, is_certified or self._settled_by_runs())

    def __repr__(self) -> str:
        counts = zip(*np.unique(self.labels, return_counts=True), strict=True)
        listing = ", ".join(f"{count} {label}" for label, count in counts)
        confidence = shown_confidence(self.confidence, self._goal.confidence)
        return f"<LevelSetResult: {listing}; margin {self.margin:.3g}, confidence {confidence:g}>"

    @property
    def above(self) -> np.ndarray:
        """(m,) the likelier side of every candidate, those in the margin too."""
        return (self.probabilities["above"] > 0.5).to_numpy() & (self.labels != "failed")

    def classify(self, points: Any) -> np.ndarray:
        """Labels for any points. The certificate covers only the candidates."""
        return self._assess(self._space.encode(points))[0]

    @functools.cached_property
    def volume(self) -> Volume:
        """The share of the box above the threshold, or of the candidates if they fill only a part.

        Log inputs are measured on their log scale, and failures count as not above. The interval
        counts the error of sampling: candidates stand for a distribution, unless they are all the
        points that there are.
        """
        x = self._space.snap(qmc.Sobol(len(self._space), rng=0).random(VOLUME_POINTS))
        is_whole = len(self._x) == self._space.size
        if not (is_whole or self._constrained) and self._fills(x[:FILL_POINTS]):
            (estimate, low, high), unassessed = self._sampled_shares(x)
        else:
            x, unassessed = self._x, 0.0
            estimate, low, high = self._sides(x, self.labels, self.probabilities).mean(axis=1)
        if not is_whole:
            low -= np.hypot(_sampling_reach(1 - low, len(x)), unassessed)
            high += np.hypot(_sampling_reach(high, len(x)), unassessed)
        low, high = max(0.0, float(low)), min(1.0, float(high))
        return Volume(float(np.clip(estimate, low, high)), low, high)

    @functools.cached_property
    def gap(self) -> float:
        """The largest distance from a candidate to a run, where each input's range is 1.

        A separate region of a smaller radius may have been missed.
        """
        runs = KDTree(self._space.embed(self._surrogate.observations.x))
        return float(runs.query(self._space.embed(self._x))[0].max())

    def _settled_by_runs(self) -> np.ndarray:
        """(m,) the surest candidates that were run, as many as the goal's confidence covers."""
        observations = self._surrogate.observations
        run = np.isin(key_array(self._x), key_array(observations.x))
        risk = np.where(run, self.probabilities["risk"], 1)
        order, settled = np.argsort(risk), np.zeros(len(risk), dtype=bool)
        settled[order] = np.cumsum(risk[order]) <= 1 - self._goal.confidence
        return settled

    def _sides(self, x: np.ndarray, labels: np.ndarray, table: pd.DataFrame) -> np.ndarray:
        """(3, m) the chance of being above, and whether that is sure, and whether it is possible.

        The last two bound the volume as if all doubtful points erred together, as neighbours do.
        """
        above = possibly = np.where(labels == "failed", 0, table["above"])
        if np.sum(self._surrogate.observations.values(self._output) == self.threshold) > 1:
            # A plateau at the threshold is not above it, although a GP ripples around it.
            above = np.where(table["within"] > 0.025, 0, above)
        tally = Tally(self._surrogate.observations, self._output)
        unknown = tally.is_unknown_at(x) & (labels != "failed")
        return np.array([above, (above > 0.975) & ~unknown, (possibly > 0.025) | unknown])

    def _sampled_shares(self, x: np.ndarray) -> tuple[np.ndarray, float]:
        """The means of `_sides` over these even points, and the 95% error of assessing only some.

        With many results, a deviation costs far more than a mean. So the means give every point a
        side, which is corrected at those nearest the threshold and at a sample of the others.
        """
        model, size = self._surrogate.outputs[self._output], len(x)
        excess = model.predict(self._space.embed(x)) - self.threshold
        half = affordable(len(self._surrogate.observations) ** 2, 2_048, size, VOLUME_WORK) // 2
        near, others = np.split(np.argsort(np.abs(excess)), [half])
        rows, side = np.r_[near, np.sort(others)[:half]], excess > 0
        corrections = self._sides(x[rows], *self._assess(x[rows])) - side[rows]
        weights = np.repeat([1, len(others) / half], half) / size
        shares = side.mean() + corrections @ weights
        unsampled = corrections[:, half:].var(axis=1).max() * (1 / half - 1 / len(others))
        return shares, 1.96 * np.sqrt(unsampled)

    def _fills(self, probes: np.ndarray) -> bool:
        """Whether nearly all of these points lie as near to a candidate as candidates do."""
        some = np.random.default_rng(0).permutation(self._x)[: 4 * FILL_POINTS]
        tree = KDTree(self._space.embed(some))
        spacing = np.quantile(tree.query(tree.data, 2)[0][:, 1], 0.95, method="lower")
        return bool(np.quantile(tree.query(self._space.embed(probes))[0], 0.95) <= 1.5 * spacing)

    def _assess(self, x: np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
        labels = [np.empty(0, str)]
        tables = [] if len(x) else [pd.DataFrame(columns=[*COLUMNS, "risk"])]
        for block in scan(self._goal, self._surrogate, self._output, self.margin, x):
            labels.append(block.labels)
            columns = {name: getattr(block.probabilities, name) for name in COLUMNS}
            tables.append(pd.DataFrame(columns | {"risk": block.risk}))
        return np.concatenate(labels), pd.concat(tables, ignore_index=True)


def _sampling_reach(share: float, size: int) -> float:
    """How far above a sample's share the true one may be, at 97.5% (Clopper and Pearson 1934).

    Unlike the normal approximation, it holds for rare events too, and is not 0 if none was seen.
    """
    share = float(np.clip(share, 0, 1))
    if share == 1:
        return 0.0
    return float(beta.ppf(0.975, share * size + 1, (1 - share) * size)) - share


def _table_of(text: str, space: Space) -> pd.DataFrame:
    *columns, rows = unpacked(text, len(space) + 1).T
    pairs = zip(space.inputs.items(), columns, strict=True)
    table = {k: v if isinstance(each, Real) else each.from_unit(v) for (k, each), v in pairs}
    return pd.DataFrame(table, index=rows.astype(int))
