"""The ways in which a line of text may divide into headings.

Tools separate their headings less carefully than their numbers, so the rows decide among these.
"""

import csv
import itertools
import re
from collections.abc import Iterator, Sequence

from leadline.problem.tables.sheets import COMMENT
from leadline.problem.tables.text_rows import SEPARATORS, VECTOR, reader

GAP = r"\s{2,}|\t"
# COMSOL leaves a single space after a heading that fills its field.
AFTER_UNIT = r"(?<=[)\]]) (?![ @(\[])"
# OpenFOAM puts the names of a vector's parts in brackets, and Fluent all the names.
GROUP = re.compile(r"(?<!\S)\(([^()\s]+(?:\s+[^()\s]+)+)\)(?!\S)")
PARAMETER = re.compile(r"[,;\s]+(?=P\d+ - )")


def without_comment_mark(line: str) -> str:
    """Spaces take its place, so that the headings stay above their columns."""
    mark = COMMENT.match(line)
    return " " * mark.end() + line[mark.end() :] if mark else line


def legend_in(line: str) -> dict[str, str]:
    """From the remark in which ANSYS Workbench explains its headings, such as P1 - width [m]."""
    entries = PARAMETER.split(line)[1:] if COMMENT.match(line) else []
    return {entry.partition(" ")[0]: entry.strip(" ,;\t") for entry in entries}


def divisions(lines: Sequence[str], row: str) -> Iterator[tuple[str, list[str], int]]:
    """The separator, the headings and the number of lines that they take, the plainest way first.

    Args:
        lines: From the heading on, as a quoted one may hold line breaks.
        row: The first line of data below it.
    """
    line = without_comment_mark(lines[0])
    for separator in SEPARATORS[:-1]:
        cells = _first_row([line, *lines[1:]], separator)
        if len(cells) > 1:
            taken = 1 + sum(cell.count("\n") for cell in cells)
            yield separator, cells, taken
            yield separator, _with_brackets_closed(cells, f"{separator} "), taken
    plain = _first_row([line], " ")
    words = _with_units(_with_brackets_closed(plain, " "))
    ways = [words, plain, _first_row([GROUP.sub(r"\1", line)], " "), _by_parts(words, row)]
    if '"' not in line:
        ways.insert(0, re.split(GAP, line.strip()))
        ways.insert(1, _by_position(line, row))
        ways.append(re.split(f"{GAP}|{AFTER_UNIT}", line.strip()))
    yield from ((" ", cells, 1) for cells in ways if cells)


def _first_row(lines: Sequence[str], separator: str) -> list[str]:
    try:
        return next(reader(lines, separator), [])
    except csv.Error:
        return []


def _with_brackets_closed(cells: list[str], joint: str) -> list[str]:
    """A separator within brackets, as in int(x, y), ends no heading."""
    joined: list[str] = []
    depth = 0
    for cell in cells:
        joined.append(joined.pop() + joint + cell if depth > 0 else cell)
        depth = max(0, depth + sum(map(cell.count, "([")) - sum(map(cell.count, ")]")))
    return joined


def _with_units(words: list[str]) -> list[str]:
    joined: list[str] = []
    for word in words:
        joined.append(f"{joined.pop()} {word}" if joined and word.startswith(("(", "[")) else word)
    return joined


def _by_position(line: str, row: str) -> list[str]:
    """Headings that all start, or all end, just where the cells below them do."""
    spans = [cell.span() for cell in re.finditer(r"\S+", row)]
    words = [word.span() for word in re.finditer(r"\S+", line)]
    starts, ends = [start for start, _ in spans], [end for _, end in spans]
    if len(spans) < 2 or "  " not in row.strip():
        return []
    if set(starts[1:]) <= {start for start, _ in words}:
        cuts = starts[1:]
    elif set(ends[1:]) <= {end for _, end in words} and line[ends[0] :].startswith(" "):
        cuts = ends[:-1]
    else:
        return []
    return [line[start:end] for start, end in itertools.pairwise([0, *cuts, len(line)])]


def _by_parts(words: list[str], row: str) -> list[str]:
    """With a heading for each part of a vector that has one for all."""
    cells = VECTOR.sub(lambda vector: "\0".join(vector[1].split()), row).split()
    if len(cells) != len(words):
        return []
    headings = []
    for word, cell in zip(words, cells, strict=True):
        size = cell.count("\0") + 1
        parts = "xyz" if size == 3 else range(1, size + 1)
        headings += [f"{word}_{part}" for part in parts] if size > 1 else [word]
    return headings
