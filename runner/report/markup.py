"""Filling the templates, and a result's card for notebooks. No matplotlib here."""

from typing import Any

import jinja2

from leadline.report import overview
from leadline.report.answers import answers
from leadline.report.findings import Findings

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("leadline.report", "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template: str, findings: Findings, modelled: list[str], **more: Any) -> str:
    """Every template opens with the answer and the state."""
    answer, parts = answers(findings, modelled)
    state = {
        "badge": overview.badge(findings),
        "tiles": overview.tiles(findings),
        "flags": overview.flag_table(findings),
    }
    text = _TEMPLATES.get_template(template).render(answer=answer, parts=parts, **state, **more)
    # A program's output can hold bytes that are no text.
    return text.encode(errors="backslashreplace").decode()


def card(findings: Findings) -> str:
    return render("card.html", findings, [], outputs=overview.output_table(findings))
