"""When each worker was running what."""

import heapq
from typing import NamedTuple

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from leadline.problem.errors import SECONDS_IN, LeadlineError
from leadline.report.charts import AMBER, BLUE, GREY, RED, Chart, Key, Panel
from leadline.report.findings import Findings
from leadline.report.scales import MOST_VECTORS, as_text
from leadline.wording import counted, duration, unit_of_time

KEYS = {
    "ok": Key("gave a value", BLUE, "area"),
    "failed": Key("failed", RED, "area"),
    "timeout": Key("timed out", AMBER, "area"),
    "running": Key("under way", "#c4c9ce", "area"),
}
# Every other run of a worker, so that runs without a gap between them can be told apart.
ALTERNATE = "#5b93c9"
MOST_NAMED = 16
# How far a worker's clock may be from the driver's, in seconds.
SKEW = 60


class Span(NamedTuple):
    start: float
    seconds: float
    status: str
    worker: int | None
    node: str | None


def timeline(findings: Findings) -> Chart:
    runs = [
        Span(k.started_at, k.seconds, k.status, k.worker, k.node)
        for k in findings.result.evaluations
        if k.started_at is not None and k.seconds is not None
    ]
    now = findings.at
    runs += [Span(k.at, max(now - k.at, 0), "running", k.worker, k.node) for k in findings.running]
    if not runs:
        raise LeadlineError("No result has a time: those that were imported or told have none.")
    runs.sort(key=lambda each: each.start)
    clock, seconds = np.array([(each.start, each.seconds) for each in runs]).T
    sittings = _sittings(clock, seconds, findings.resumes)
    starts, ends = _without_pauses(clock, seconds, sittings)
    workers = [each.worker for each in runs]
    numbered = all(workers)
    numbers = workers if numbered else _packed(starts, seconds)
    names, lanes = np.unique(np.array(numbers), return_inverse=True)
    nodes = dict(zip(lanes.tolist(), (each.node for each in runs), strict=True))
    has_nodes = numbered and len({*nodes.values()}) > 1
    unit = unit_of_time(ends[-1])
    per, turns, colours = SECONDS_IN[unit], [0] * len(names), []
    for each, lane in zip(runs, lanes, strict=True):
        turns[lane] += 1
        is_other = each.status == "ok" and turns[lane] % 2
        colours.append(ALTERNATE if is_other else KEYS[each.status].colour)

    def draw(axes: Axes) -> None:
        times = (starts[:, None] + seconds[:, None] * [0, 1, 1, 0]) / per
        corners = np.dstack([times, lanes[:, None] + [-0.38, -0.38, 0.38, 0.38]])
        # An edge keeps a run in sight that is shorter than a pixel.
        bars = PolyCollection(list(corners), color=colours, linewidths=0.2)
        bars.set_rasterized(len(runs) > MOST_VECTORS)
        axes.add_collection(bars)
        for resumed in ends[:-1]:
            axes.axvline(resumed / per, color=GREY, linestyle="--", linewidth=1)
        axes.set(xlim=(0, ends[-1] / per or 1), ylim=(len(names) - 0.4, -0.6))
        axes.set(xlabel=f"time ({unit})", ylabel="worker" if numbered else "slot")
        axes.xaxis.set_major_locator(ticker.MaxNLocator("auto", steps=[1, 2, 5, 10]))
        shown = range(0, len(names), -(-len(names) // MOST_NAMED))
        labels = [f"{names[k]}" + f" on {as_text(nodes[k], 18)}" * has_nodes for k in shown]
        axes.set_yticks(shown, labels)

    sizes = [len(set(lanes[sittings == each])) for each in np.unique(sittings)]
    offered = np.diff(ends, prepend=0) @ sizes
    caption = (
        f"{counted(len(runs), 'run')} took {duration(ends[-1])} on "
        f"{counted(len(names), 'worker' if numbered else 'slot')}, busy "
        f"{min(seconds.sum() / (offered or 1), 1):.0%} of the time from the first start to the "
        "last end. Attempts that were cut off and run again are not drawn."
    )
    caption += " The pauses before resumes are left out." * (len(ends) > 1)
    statuses = {each.status for each in runs}
    keys = [key for status, key in KEYS.items() if status in statuses]
    keys += [Key("resumed", GREY, "dashes")] * (len(ends) > 1)
    height = min(1.1 + 0.22 * len(names), 4.5)
    return Chart([Panel("The runs of each worker over time", draw)], caption, keys, 1, height)


def _sittings(clock: np.ndarray, seconds: np.ndarray, resumes: list[float]) -> np.ndarray:
    """For each run, by its start, the number of pauses before it: idle times around a resume."""
    idle_from, idle_to = np.maximum.accumulate(clock + seconds)[:-1], clock[1:]
    follows_pause = np.zeros(len(clock), dtype=bool)
    for at in resumes:
        idle = (idle_to - idle_from) * ((idle_from - SKEW <= at) & (at <= idle_to + SKEW))
        if np.any(idle > 0):
            follows_pause[1 + idle.argmax()] = True
    return follows_pause.cumsum()


def _without_pauses(
    clock: np.ndarray, seconds: np.ndarray, sittings: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The runs' starts and the sittings' ends, if each sitting had begun as the last one ended."""
    starts, ends = np.zeros(len(clock)), [0.0]
    for rows in (sittings == each for each in np.unique(sittings)):
        starts[rows] = ends[-1] + (clock[rows] - clock[rows].min())
        ends.append((starts + seconds)[rows].max())
    return starts, np.array(ends[1:])


def _packed(starts: np.ndarray, seconds: np.ndarray) -> list[int]:
    """A lane for each run, from 1, so that none overlap. For runs that name no worker."""
    busy: list[tuple[float, int]] = []
    lanes = []
    for start, length in zip(starts, seconds, strict=True):
        lanes.append(heapq.heappop(busy)[1] if busy and busy[0][0] <= start else len(busy) + 1)
        heapq.heappush(busy, (start + length, lanes[-1]))
    return lanes
