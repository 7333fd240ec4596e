"""One exchange between a coordinator and its planner."""

from dataclasses import dataclass, field

from leadline.problem.evaluation import Evaluation
from leadline.problem.flags import Suspect
from leadline.problem.space import Point
from leadline.problem.verdict import Verdict
from leadline.strategies.models import Fit, FitRequest
from leadline.strategies.planner import Planner


@dataclass
class News:
    """What has happened since the last plan, and what is wanted.

    Attributes:
        suspects: All the values that wait for a test, new or not.
        fitting: A fit is under way, so no other is wanted.
        slack: How many results may arrive on top of the share by which a model may be stale.
            None: none may, and a fit that is due comes before any verdict or point.
        final: Nothing is running, and the campaign ends unless the verdict changes.
    """

    evaluations: list[Evaluation] = field(default_factory=list)
    withdrawn: list[Point] = field(default_factory=list)
    fit: Fit | None = None
    suspects: list[Suspect] = field(default_factory=list)
    wanted: int = 0
    fitting: bool = False
    slack: int | None = None
    final: bool = False


@dataclass
class Plan:
    """The planner's answer.

    Attributes:
        verdict: None while a fit has to come first.
        adapting: Proposals depend on the results by now, so waiting ones are worth replacing.
        fixed: Proposals never depend on the results, so a long queue costs nothing.
        exhausted: There are no more points to propose.
    """

    request: FitRequest | None = None
    verdict: Verdict | None = None
    points: list[Point] = field(default_factory=list)
    adapting: bool = False
    fixed: bool = False
    exhausted: bool = False


def step(planner: Planner, news: News) -> Plan:
    planner.cancel(news.withdrawn)
    planner.tell(news.evaluations)
    planner.suspects = news.suspects
    if news.fit:
        planner.adopt(news.fit)
    plan = Plan(None if news.fitting else planner.fit_request(news.final))
    plan.fixed = not planner.settings.strategy.adaptive
    if (plan.request or news.fitting) and (news.final or news.slack is None):
        return plan
    judged = planner.settings.needs_gp or planner.settings.is_judged or news.final
    plan.verdict = planner.verdict() if judged else Verdict(len(planner.observations))
    waiting = (plan.request or news.fitting) and planner.models.is_stale(news.slack or 0)
    if not plan.verdict.ending and not waiting:
        plan.adapting = planner.is_adapting
        plan.points = planner.ask(news.wanted)
        plan.exhausted = len(plan.points) < news.wanted
    return plan
