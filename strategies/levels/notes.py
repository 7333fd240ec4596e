"""Why a level set's labels are not sure enough, and what would help."""

import numpy as np

from leadline.problem.goals import LevelSet
from leadline.strategies.levels.assessment import Assessment
from leadline.strategies.levels.margin import margin_for_noise, slope_at
from leadline.strategies.resolution import describe_steps, is_rare_count, last_digit

MORE_RUNS = "more runs would settle them, and a wider margin takes fewer"
# A value that this share of the results have is a plateau, and no tie by chance.
PLATEAU_SHARE = 0.2
LEAST_ON_PLATEAU = 4


def describe_doubt(
    goal: LevelSet, output: str, values: np.ndarray, assessment: Assessment, candidates: int
) -> str:
    """Given the output's finite values, and the number of all candidates, assessed or not."""
    if assessment.outlook.transform.is_constant:
        return (
            f"{output} has had one value only, which may hide a narrow feature, so every "
            "candidate has to be run; check that the inputs reach the simulator"
        )
    risk = assessment.risk
    doubtful = max(1, int(np.sum(np.cumsum(np.sort(risk)) > 1 - goal.confidence)))
    if risk[assessment.unsafe].sum() > risk.sum() / 2:
        cause = "most may give no value, which only more runs can tell"
    elif assessment.scatter.is_noisy:
        cause = _noise(goal, output, values, assessment, candidates)
    else:
        cause = _detail(goal, output, values, assessment)
    if assessment.tries.min() == assessment.tries.max() == 1:
        cause = "each has been run once, and it takes repeats, which the strategy 'auto' makes"
    return f"the labels of {doubtful:,} of the {candidates:,} candidates are in doubt; {cause}"


def _noise(
    goal: LevelSet, output: str, values: np.ndarray, assessment: Assessment, candidates: int
) -> str:
    model, margin = assessment.outlook.model, assessment.margin
    if not assessment.scatter.is_measured:
        return f"{output} differs between repeats, and more runs have to measure that noise"
    noise = np.sqrt(model.fit.variance * model.fit.noise) * slope_at(goal, model)
    cause = f"{output} has noise of {noise:.2g}, which repeats have to average out"
    if margin < (wide := margin_for_noise(goal, model, candidates)):
        cause += f", and the margin of {margin:.2g} is small beside it: widen it to {wide:.2g}"
    else:
        cause += f": {MORE_RUNS}"
    return f"{cause}; {describe_steps(output, values, noise)}" if is_rare_count(values) else cause


def _detail(goal: LevelSet, output: str, values: np.ndarray, assessment: Assessment) -> str:
    """What the model fails to follow near the threshold, where repeats have shown no noise."""
    margin = assessment.margin
    miss = assessment.scatter.most * slope_at(goal, assessment.outlook.model)
    steps = describe_steps(output, values, miss)
    levels, counts = np.unique(values, return_counts=True)
    is_plateau = counts >= max(LEAST_ON_PLATEAU, PLATEAU_SHARE * len(values))
    # Within three misses, the model's ripples on a plateau reach the threshold. Misses of more than
    # a tenth of the range are no ripples, but come from its edge.
    is_plateau &= np.abs(levels - goal.threshold) <= margin + min(3 * miss, np.ptp(values) / 10)
    if is_plateau.any():
        plateau = (
            f"{output} has a plateau at {levels[is_plateau][0]:.10g}, so near the threshold that "
            "its candidates have to be run one by one: move the threshold away, or widen the margin"
        )
        return f"{plateau}; {steps}" if steps else plateau
    if steps:
        return f"{steps}, or widen the margin to {last_digit(values):g}"
    if miss > margin:
        return (
            f"near the threshold the model misses by {miss:.2g}, more than the margin of "
            f"{margin:.2g}: {MORE_RUNS}"
        )
    return MORE_RUNS
