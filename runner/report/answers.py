"""The answer to a campaign's question in a sentence, and how far to trust it.

Only `Result.reached` lets an answer stand as settled, and all figures of trust are the verdict's.
"""

import contextlib
from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

from leadline.problem.errors import LeadlineError
from leadline.problem.goals import (
    INPUT_METHODS,
    Accuracy,
    Goal,
    LevelSet,
    Measure,
    Reduction,
    Sensitivity,
)
from leadline.report.findings import Findings
from leadline.wording import (
    called,
    counted,
    listed,
    number,
    percent,
    rounded_down,
    rounded_up,
    shown_confidence,
)

if TYPE_CHECKING:
    import pandas as pd

MOST_NAMED = 3
INDEPENDENT = "The inputs are taken as independent and evenly spread."
NO_PROOF = "It is no proof: a feature narrower than the gaps between the runs can be missed."


@dataclass(frozen=True)
class Answer:
    text: str
    trust: str


def answers(findings: Findings, modelled: list[str]) -> tuple[Answer, list[Answer]]:
    """The headline, and the answers that it sums up if there are several.

    Args:
        modelled: The outputs whose models may be asked for detail. The others cost nothing.
    """
    if not findings.outputs:
        return _without_values(findings), []
    parts = [each for goal in findings.goals or [None] for each in _to(findings, goal, modelled)]
    caveats = _caveats(findings)
    if len(parts) == 1:
        return Answer(parts[0].text, " ".join([parts[0].trust, *caveats]).strip()), []
    count, reached = len(findings.goals), findings.result.reached
    if count > 1:
        goals = "Both goals" if count == 2 else f"All {count} goals"
        text = f"{goals} are reached" if reached else f"Not {goals.lower()} are reached"
    else:
        outputs = f"all {len(findings.outputs)} outputs"
        text = f"The goal is reached for {outputs}" if reached else "The goal is not reached"
    return Answer(f"{text}.", " ".join(caveats)), parts


def describe_error(error: float, measure: Measure) -> str:
    return number(error) if measure == "rmse" else percent(error)


def _without_values(findings: Findings) -> Answer:
    if not findings.evaluations:
        return Answer("There are no results yet.", "Nothing can be said until runs have finished.")
    count, last = len(findings.evaluations), findings.evaluations[-1].last_words
    failed = "the only run has failed" if count == 1 else f"all {count:,} runs have failed"
    return Answer(f"There is no answer: {failed}.", last and f"The last one said: {last[:300]}")


def _to(findings: Findings, goal: Goal | None, modelled: list[str]) -> list[Answer]:
    names = findings.outputs_of(goal)
    if not names:
        assert goal
        return [Answer(f"There is no answer for {goal.output}: no run has given it a value.", "")]
    if isinstance(goal, LevelSet):
        return [_level_set(findings, goal, names[0], names[0] in modelled)]
    if isinstance(goal, Sensitivity | Reduction):
        return [_analysis(findings, goal, name, name in modelled) for name in names]
    return [_accuracy(findings, goal, names)]


def _analysis(
    findings: Findings, goal: Sensitivity | Reduction, name: str, modelled: bool
) -> Answer:
    judged = findings.verdict.part_for(goal).errors
    if judged and name not in judged:
        return Answer(f"No input has moved {called(name)}.", "The goal leaves it out.")
    if isinstance(goal, Sensitivity):
        return _sensitivity(findings, goal, name, modelled)
    return _reduction(findings, goal, name, modelled)


def _accuracy(findings: Findings, goal: Accuracy | None, names: list[str]) -> Answer:
    errors, measure = findings.verdict.part_for(goal).errors, goal.measure if goal else "nrmse"
    if not errors:
        what = called(listed(names)) if len(names) <= MOST_NAMED else f"{len(names)} outputs"
        why = "Leadline estimates it for its own Gaussian process and for sparse grids only."
        return Answer(
            f"There is no estimate of how well the surrogate predicts {what}.",
            why if findings.is_regressor else _doubt(findings, goal),
        )
    worst = max(errors, key=lambda name: errors[name])
    unit = {"nrmse": " of its standard deviation", "relative": " of its value", "rmse": ""}[measure]
    size = describe_error(rounded_up(errors[worst]), measure) + unit
    which = f"{worst}, the worst of {len(errors)} outputs," if len(errors) > 1 else called(worst)
    text = f"surrogate predicts {which} with an estimated error of {size}"
    meaning = (
        "The error is a root mean square over the allowed inputs that give a value, so single "
        "points can be further off."
    )
    if goal is None:
        return Answer(f"The {text}.", f"With no goal, nothing has confirmed this. {meaning}")
    limit = describe_error(goal.limit, measure)
    if findings.result.reached:
        trust = f"The estimate has passed the campaign's checks. {meaning} {NO_PROOF}"
        return Answer(f"The {text}, within the goal of {limit}.", trust)
    text = f"Not settled: the {text}, and the goal is {limit}."
    return Answer(text, f"{_doubt(findings, goal)} {meaning}")


def _level_set(findings: Findings, goal: LevelSet, name: str, modelled: bool) -> Answer:
    verdict, level = findings.verdict.part_for(goal), f"{goal.threshold:.10g}"
    if verdict.confidence is None or verdict.margin is None:
        text = f"It is not known yet where {called(name)} is above {level}."
        return Answer(text, _doubt(findings, goal))
    text = f"the candidates are labelled by whether {called(name)} is above {level}"
    sure = (
        "The model's confidence that all labels are right is "
        f"{percent(shown_confidence(verdict.confidence, goal.confidence))}, and the goal is "
        f"{percent(goal.confidence)}. That covers the candidates only."
    )
    if modelled:
        with contextlib.suppress(LeadlineError):
            labels = Counter(findings.result.level_sets[name].labels.tolist())
            verb = "is" if findings.result.reached else "seems to be"
            text = (
                f"at {labels['above']:,} of {counted(labels.total(), 'candidate')} {called(name)} "
                f"{verb} above {level}, and at {labels['below']:,} below"
            )
            if labels["failed"]:
                sure = f"Nothing is claimed for {labels['failed']:,} where runs fail. {sure}"
            if labels["margin"]:
                near = f"within {verdict.margin:.3g} of {level}"
                sure = f"At {labels['margin']:,} more, it {verb} {near}. {sure}"
    return _settled_or_not(findings, goal, text, sure)


def _sensitivity(findings: Findings, goal: Sensitivity, name: str, modelled: bool) -> Answer:
    reach, output = findings.verdict.part_for(goal).errors.get(name), called(name)
    if reach is None:
        text = f"It is not known yet which inputs matter for {output}."
        return Answer(text, _doubt(findings, goal))
    text = f"each input's share in the variance of {output} is estimated to ±{rounded_up(reach):g}"
    if modelled:
        with contextlib.suppress(LeadlineError):
            text = _describe_leaders(findings.sensitivity(name), output, goal.tolerance) or text
    sure = (
        "The shares are total Sobol indices. No 95% interval reaches further than "
        f"{rounded_up(reach):g}, and the goal is {goal.tolerance:g}. {INDEPENDENT}"
    )
    return _settled_or_not(findings, goal, text, sure)


def _describe_leaders(table: "pd.DataFrame", output: str, tolerance: float) -> str:
    """As many of the first inputs as can be named, if their intervals lie above all the others'."""
    for count in range(min(MOST_NAMED + 1, len(table)), 0, -1):
        top, rest = table.iloc[:count], table.iloc[count:]
        if top["total_low"].min() > max([tolerance, *rest["total_high"]]):
            names = listed(f"{name} ({total:.0%})" for name, total in top["total"].items())
            return f"the variance of {output} depends most on {names}"
    return ""


def _reduction(findings: Findings, goal: Reduction, name: str, modelled: bool) -> Answer:
    found = findings.verdict.part_for(goal).reductions.get(name)
    if found is None:
        text = f"It is not known yet how few dimensions suffice for {called(name)}."
        return Answer(text, _doubt(findings, goal))
    (size, share), inputs = found, counted(len(findings.space), "input")
    kept = f"{counted(size, 'direction')} through the {inputs}"
    if goal.method in INPUT_METHODS:
        kept = f"{size} of the {inputs}"
        if modelled and size <= 2 * MOST_NAMED:
            with contextlib.suppress(LeadlineError):
                if (model := findings.reduced(name)).dimensions == size:
                    kept += f" ({listed(model.inputs)})"
    verb = "keeps" if findings.result.reached else "seems to keep"
    share = rounded_down(max(share, 0))
    text = f"a model of {kept} {verb} at least {percent(share)} of the variance of {called(name)}"
    sure = (
        "The share is the lower end of a 95% interval that counts the surrogate's error, and the "
        f"goal is {percent(goal.keep)}. {INDEPENDENT}"
    )
    return _settled_or_not(findings, goal, text, sure)


def _settled_or_not(findings: Findings, goal: Goal, text: str, sure: str) -> Answer:
    if findings.result.reached:
        return Answer(f"{text[0].upper()}{text[1:]}.", f"{sure} {NO_PROOF}")
    return Answer(f"Not settled: {text}.", f"{_doubt(findings, goal)} {sure}")


def _doubt(findings: Findings, goal: Goal | None) -> str:
    """What keeps this answer from being settled."""
    verdict = findings.verdict.part_for(goal)
    if verdict.reached:
        return "This goal held when it was last judged, but the campaign has not confirmed that."
    if verdict.note:
        return f"{'The goal is not reached' if goal else 'So far'}: {verdict.note}."
    return "The goal is not reached, so take this as provisional." if goal else ""


def _caveats(findings: Findings) -> list[str]:
    verdict, count, caveats = findings.verdict, len(findings.evaluations), []
    if verdict.rule and verdict.finding:
        caveats.append(f"A stopping rule is met: {verdict.finding}.")
    if 0 < verdict.count < count:
        caveats.append(f"This was judged after {verdict.count:,} of the {count:,} results.")
    if noisy := list(verdict.noise):
        names = called(listed(noisy)) if len(noisy) <= MOST_NAMED else counted(len(noisy), "output")
        caveats.append(f"There is noise in {names}, and all this concerns the noise-free mean.")
    return caveats
