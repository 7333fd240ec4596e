"""The report: one HTML file with no script, which needs nothing but a browser."""

import datetime
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from leadline.problem.destinations import writing
from leadline.problem.errors import InputError, LeadlineError, as_path
from leadline.problem.goals import LevelSet, Reduction, Sensitivity, goal_for
from leadline.report import convergence, levels, overview, points, predictions, shares, timeline
from leadline.report.charts import PAGE_WIDTH, PHONE_WIDTH, Chart, as_image
from leadline.report.findings import Findings, names_among
from leadline.report.markup import render
from leadline.wording import shortened

DEFAULT_NAME = "report.html"
MOST_OUTPUTS = 6


@dataclass(frozen=True)
class Image:
    """A panel for a wide window and, unless that is small already, for a narrow one."""

    description: str
    wide: str
    narrow: str | None


@dataclass
class Section:
    """Its charts, each with the output that it is of, and the reasons why others are missing."""

    name: str
    title: str
    charts: list[tuple[str, Chart, list[Image]]] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)

    def add(self, make: Callable[[str], Chart], outputs: Sequence[str] = ("",)) -> "Section":
        for output in outputs:
            try:
                chart = make(output)
            except LeadlineError as error:
                self.reasons += [str(error)] * (str(error) not in self.reasons)
            else:
                self.charts.append((output, chart, _images(chart)))
        return self


def write_report(
    findings: Findings, path: str | Path | None, outputs: Sequence[str] | None
) -> Path:
    target = _target(findings.result.path, path)
    named = [] if outputs is None else names_among(findings.outputs, outputs, "output")
    with writing(target, overwrite=True, make_folders=True) as draft:
        page = _page(findings, named or findings.outputs[:MOST_OUTPUTS])
        draft.write_text(page, encoding="utf-8")
    return target


def _target(folder: Path | None, given: str | Path | None) -> Path:
    if given is None and folder is None:
        raise InputError("This result has no folder. Give a path, such as 'report.html'.")
    path = as_path(folder if given is None else given, "an HTML file").absolute()
    is_page = path.suffix.lower() in (".html", ".htm")
    if path.is_dir() and not (given and is_page and path.is_symlink()):
        return path / DEFAULT_NAME
    # Which also keeps a slip from overwriting a journal or a table.
    if not is_page:
        raise InputError(f"A report is an HTML file, so end its name in .html, unlike {path.name}.")
    return path


def _page(findings: Findings, outputs: list[str]) -> str:
    sections, folder, stop = _sections(findings, outputs), findings.result.path, findings.stop
    omitted: dict[str, list[str]] = {}
    for section in sections:
        for reason in section.reasons:
            omitted.setdefault(reason, []).append(section.title)
    return render(
        "page.html",
        findings,
        outputs,
        name=folder.name if folder else "",
        error=shortened(stop.message, 4_000) if stop and stop.reason == "error" else "",
        sections=[section for section in sections if section.charts],
        omitted=omitted,
        has_several=len(findings.outputs) > 1,
        unshown=len(findings.outputs) - len(outputs),
        failures=overview.failures(findings),
        inputs=overview.input_table(findings),
        outputs=overview.output_table(findings),
        setup=overview.setup(findings),
        written=datetime.datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z"),
    )


def _sections(findings: Findings, outputs: list[str]) -> list[Section]:
    """The charts that answer a goal come first."""

    def asked(kind: type) -> list[str]:
        return [name for name in outputs if isinstance(goal_for(findings.result.goal, name), kind)]

    level_set = Section("level-set", "Level set").add(
        lambda name: levels.level_set(findings, name), asked(LevelSet)
    )
    reduction = Section("reduction", "Reduced model").add(
        lambda name: shares.reduction(findings, findings.reduced(name)), asked(Reduction)
    )
    sensitivity = Section("sensitivity", "Which inputs matter").add(
        lambda name: shares.sensitivity(findings, name), outputs if len(findings.space) > 1 else []
    )
    general = [
        Section("convergence", "Error against evaluations").add(
            lambda _: convergence.convergence(findings, outputs), [""] if outputs else []
        ),
        Section("predicted", "Predicted against actual").add(
            lambda name: predictions.predicted_against_actual(findings, name), outputs
        ),
        Section("slices", "Slices").add(lambda name: predictions.slices(findings, name), outputs),
        Section("points", "Where the runs fell").add(lambda _: points.points(findings)),
    ]
    general.insert(0 if asked(Sensitivity) else len(general), sensitivity)
    workers = Section("timeline", "Workers").add(lambda _: timeline.timeline(findings))
    return [level_set, reduction, *general, workers]


def _images(chart: Chart) -> list[Image]:
    width, is_small = PAGE_WIDTH / chart.columns, chart.columns > 2
    return [
        Image(
            panel.description,
            as_image(panel, width, chart.height),
            None if is_small else as_image(panel, PHONE_WIDTH, chart.height),
        )
        for panel in chart.panels
    ]
