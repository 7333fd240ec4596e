"""How many workers the machines hold. Ray itself would wait for ever for what is not there."""

import itertools
import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from leadline.actors.autoscaling import node_kinds
from leadline.problem.errors import ClusterError
from leadline.problem.resources import MAX_WORKERS, Resources, describe_amounts, misspelling

log = logging.getLogger("leadline")

Amounts = dict[str, float]

# An embedded Ray does not ration these, since oracles often wait on something else.
UNRESERVED = ("CPU", "memory")
SLACK = 1e-9
# Workers that wait for a node are at most this many, or as many as there are nodes for.
LEAST_LEAD = 100


@dataclass(frozen=True)
class Cluster:
    """The machines.

    Attributes:
        nodes: The resources of each that is up.
        on_demand: Those of each kind that the autoscaler can add.
    """

    embedded: bool
    nodes: Sequence[Amounts]
    on_demand: Sequence[Amounts] = ()

    def total(self, name: str) -> float:
        return sum(node.get(name, 0) for node in self.nodes)

    def reserved(self, resources: Resources) -> Amounts:
        """What Ray sets aside for an actor with these needs."""
        needs = resources.needs.items()
        return {k: amount for k, amount in needs if not (self.embedded and k in UNRESERVED)}

    def options(self, resources: Resources) -> dict[str, Any]:
        """The same as options of an actor."""
        rest = self.reserved(resources)
        cpus, gpus, memory = (rest.pop(name, 0) for name in ("CPU", "GPU", "memory"))
        return {"num_cpus": cpus, "num_gpus": gpus, "memory": memory or None, "resources": rest}

    def refuse_if_impossible(self, who: str, resources: Resources) -> None:
        needs, kinds = resources.needs, [*self.nodes, *self.on_demand]
        # The first nodes with CPUs may still be joining the cluster.
        if resources.cpus is None and not self.total("CPU"):
            del needs["CPU"]
        if not needs or any(_places(needs, node) for node in kinds):
            return
        if (more := [] if self.embedded else node_kinds()) is None:
            log.warning(
                "%s needs %s, which no node has yet. Waiting for the autoscaler to add one.",
                who,
                describe_amounts(needs),
            )
            return
        if any(_places(needs, node) for node in more):
            return
        kinds += more
        most = {name: max(node.get(name, 0) for node in kinds) for name in needs}
        short = {name: most[name] for name in needs if most[name] + SLACK < needs[name]}
        if not short:
            has = "no node has all of that"
        elif self.embedded:
            has = f"this machine has {describe_amounts(short)}"
        else:
            has = f"no node of the cluster has more than {describe_amounts(short)}"
        hints = "".join(misspelling(name) for name, _ in resources.custom if name in short)
        raise ClusterError(
            f"{who} needs {describe_amounts(needs)}, but {has}.{hints} "
            "Ask for less, or run on a cluster that has it."
        )


def allot(
    cluster: Cluster,
    groups: Sequence[Resources],
    workers: int | None = None,
    surrogate: Resources | None = None,
) -> list[Resources]:
    """The needs of each worker. Groups alternate, so that any first few are a fair selection.

    Args:
        workers: The size of a lone group, or else the most that all groups have together.
        surrogate: What is set aside first.
    """
    if surrogate:
        cluster.refuse_if_impossible("The surrogate", surrogate)
    for group in groups:
        cluster.refuse_if_impossible("An evaluation", group)
    places = fill(cluster, groups, workers, surrogate)
    for group in groups if cluster.embedded else ():
        wanted = min(_stated(group, groups, workers) or 0, workers or MAX_WORKERS)
        count = places.count(replace(group, workers=None))
        if count < wanted and len(places) != workers:
            log.warning(
                "Using %d workers, not %d: this machine has room for no more with %s each.",
                count,
                wanted,
                describe_amounts(_scarce(group.needs)),
            )
    return places


def fill(
    cluster: Cluster,
    groups: Sequence[Resources],
    workers: int | None,
    surrogate: Resources | None,
    reach: int = 0,
) -> list[Resources]:
    """As `allot`, for a cluster that may have lost the nodes that it needs.

    Args:
        reach: Groups of no stated size go beyond what fits, until there are this many in all.
    """
    free = [dict(node) for node in cluster.nodes]
    if surrogate:
        _take(free, surrogate.needs, 1)
    rows, growing = [], []
    # Those that can run in fewer places choose first.
    for group in sorted(groups, key=lambda each: (each.workers is None, -len(each.needs))):
        wanted, each = _stated(group, groups, workers), replace(group, workers=None)
        count = _count(cluster, group, wanted, free, workers or MAX_WORKERS)
        _take(free, group.needs, count)
        rows.append([each] * count)
        if group.needs and not (wanted or cluster.embedded):
            growing.append(each)
    rows.sort(key=lambda row: -len(row[0].needs))
    places = [each for turn in itertools.zip_longest(*rows) for each in turn if each]
    more = min(reach - len(places), max(LEAST_LEAD, len(places)))
    places += itertools.islice(itertools.cycle(growing), max(0, more))
    return places[: workers or MAX_WORKERS]


def _stated(group: Resources, groups: Sequence[Resources], workers: int | None) -> int | None:
    return (workers if len(groups) == 1 else None) or group.workers


def _scarce(needs: Mapping[str, float]) -> Amounts:
    return {name: amount for name, amount in needs.items() if name != "CPU"}


def _count(
    cluster: Cluster, group: Resources, wanted: int | None, free: list[Amounts], most: int
) -> int:
    fitting = sum(_places(group.needs, node) for node in free) if group.needs else math.inf
    default = max(1, int(cluster.total("CPU") if fitting == math.inf else fitting))
    if not cluster.embedded:
        return wanted or min(default, most)  # More than fit now wait for nodes to come.
    scarce = _scarce(group.needs)
    room = _places(scarce, free[0])
    if not room:
        raise ClusterError(
            f"No worker with {describe_amounts(scarce)} fits beside the surrogate and the other "
            "groups. Give those fewer workers, or shares of a GPU such as 0.5."
        )
    if group.gpus and group.cpus is None:
        default = room  # Few cores are no reason to leave a GPU unused.
    return min(wanted or default, room, most)


def _places(needs: Mapping[str, float], node: Amounts) -> int:
    def places(name: str, amount: float) -> int:
        has = max(0, node.get(name, 0))
        if name == "GPU" and amount < 1:  # A share lies within one device.
            return int(has) * int(1 / amount + SLACK) + int(has % 1 / amount + SLACK)
        return int(has / amount + SLACK)

    return min(itertools.starmap(places, needs.items()), default=MAX_WORKERS)


def _take(free: list[Amounts], needs: Mapping[str, float], count: int) -> None:
    for node in free:
        # An embedded Ray's one node holds them all, however few cores it has.
        taken = min(count, _places(_scarce(needs) if len(free) == 1 else needs, node))
        for name, amount in needs.items():
            node[name] = node.get(name, 0) - taken * amount
        count -= taken
