"""What is analysed: a surrogate of one output, and how far it may be from the simulator."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import qmc, t

from leadline.problem.inputs import Choice, Input, Integer
from leadline.problem.space import Space
from leadline.strategies.confirmation import SAFETY
from leadline.strategies.reduction.functions import Code, Interpolant, Process

# Independently scrambled Sobol sequences, whose spread gives the error of an average.
REPLICATES = 8
# The work of one average, in units of `Function.cost`: about a second.
WORK = 2e8
# With more error than this, no number is worth relying on.
POOR = 0.3


@dataclass(frozen=True)
class Subject:
    """A function to analyse.

    Attributes:
        error: Its RMSE as a share of its standard deviation, or NaN if nothing tells.
        alignment: The largest cosine to expect between that error and a given function.
        untested: Why the error may be any size, and what would test it, if anything says so.
        failures: The runs that gave no value, and that no failing region accounts for.
        noise: What repeated runs have shown of it, as a share of the standard deviation.
        scatter: The same for all that the model does not follow, shown to be noise or not.
    """

    space: Space
    function: Code | Interpolant | Process
    name: str = "value"
    error: float = math.nan
    alignment: float = 1.0
    untested: str = ""
    failures: int = 0
    noise: float = 0.0
    scatter: float = 0.0

    @property
    def is_tested(self) -> bool:
        return not self.untested

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """(count, d) even points. The count is a power of two."""
        return self.space.snap(qmc.Sobol(len(self.space), rng=rng).random(count))

    def with_margin(self) -> "Subject":
        """Allowing for its error being an estimate."""
        return replace(self, error=SAFETY * self.error)

    def describe_trust(self) -> str:
        if math.isnan(self.error):
            return "the surrogate's own error is not known, and is not counted"
        text = f"the surrogate's estimated error is {self.error:.2g} of the output's spread"
        if self.error > POOR:
            text += ", too much to rely on: run more simulations"
            if isinstance(self.function, Interpolant):
                text += ", or use load(path, surrogate='gp') if the output is noisy or rough"
        if self.untested:
            text += f", but {self.untested}"
        if self.failures:
            text += f"; the runs that failed ({self.failures}) are put down to chance"
        return text

    @property
    def is_doubtful(self) -> bool:
        return self.error > POOR or not self.is_tested


def affordable(cost: float, least: int, most: int, work: float = WORK) -> int:
    """The largest power of two within the bounds whose samples, at this cost each, fit the work."""
    return 2 ** int(math.log2(max(least, min(most, work / cost))))


def generators(seed: int, stream: int) -> Iterator[np.random.Generator]:
    return (np.random.default_rng([seed, stream, k]) for k in range(REPLICATES))


def sampling_error(replicates: np.ndarray) -> np.ndarray:
    """Half the interval of the mean along the first axis.

    It is the 99% one, since sampling that stops once it is narrow makes it too narrow.
    """
    count = len(replicates)
    return t.ppf(0.995, count - 1) * replicates.std(axis=0, ddof=1) / math.sqrt(count)


def describe_distribution(each: Input) -> str:
    if isinstance(each, Choice):
        return f"{each.size} equally likely options"
    if isinstance(each, Integer):
        return f"equally likely integers from {each.low} to {each.high}"
    return f"{'log-uniform' if each.log else 'uniform'} from {each.low:g} to {each.high:g}"
