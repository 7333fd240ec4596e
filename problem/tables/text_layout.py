"""Which line of a text file is the heading, and what separates the cells below it."""

import collections
import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from leadline.problem.tables.sheets import (
    COMMENT,
    MAX_TITLE_ROWS,
    are_positions,
    count_names,
    headings_of,
    is_label,
    is_word,
    numbered_headings,
)
from leadline.problem.tables.text_headings import divisions, legend_in, without_comment_mark
from leadline.problem.tables.text_rows import (
    SEPARATORS,
    Rows,
    count_numbers,
    filled_width,
    has_number,
    split_rows,
)

# Enough rows for the usual ones to outvote a few odd ones.
SAMPLED_ROWS = 20
# How well headings suit the rows below them.
MISFIT, FITS_WITH_ROW_NAMES, FITS = range(3)
# Words that head no column.
PROSE = re.compile(r"and|are|for|of|over|the|versus|vs\.?|with|.+:")


@dataclass(frozen=True)
class Layout:
    """One way to read a file.

    Attributes:
        top, start: The positions of the heading's first line, and of the line below the heading.
            They are equal if the file has no heading.
        headings: With a blank one first, if the rows have `row_names` that the file does not head.
        heading_separator, separator: Between the headings, and between the cells below.
        found: How many of the inputs the headings name.
        numbers: How many of the sampled cells are numbers.
    """

    top: int
    start: int
    headings: list[str]
    heading_separator: str
    separator: str
    found: int = 0
    fit: int = MISFIT
    numbers: int = 0
    row_names: bool = False


class Layouts:
    """Compares the ways to read the first lines of a file whose heading should have these names."""

    def __init__(self, lines: Sequence[str], names: Sequence[str]) -> None:
        self._lines, self._names = lines[: MAX_TITLE_ROWS + SAMPLED_ROWS], names
        self._data = [k for k, line in enumerate(self._lines) if has_number(line)]
        self._legend: dict[str, str] = {}

    def best(self) -> Layout:
        layouts = list(self._one_for_each_heading())
        if named := [each for each in layouts if each.found]:
            best = max(named, key=self._rank)
            if best.fit or best.heading_separator != " ":
                return best
            # A title may name the inputs over headings that do not.
            below = [each for each in layouts if each.top > best.top and each.fit]
            return next((each for each in below if each.heading_separator != " "), best)
        bare = self._without_heading()
        above = [each for each in layouts if bare is None or each.start <= bare.start]
        # Headings with other names than the inputs' are still headings.
        likely = [each for each in above if bare is None or each.fit]
        if likely:
            return max(likely, key=lambda each: (each.fit, len(each.headings), each.top))
        return bare or Layout(0, 0, [], ",", ",")

    def _one_for_each_heading(self) -> Iterator[Layout]:
        ids = set(re.findall(r"\bP\d+\b(?! - )", "\n".join(self._lines)))
        for top, line in enumerate(self._lines[:MAX_TITLE_ROWS]):
            if (legend := legend_in(line)).keys() & ids:
                self._legend |= legend
            elif is_word(line) and (layouts := list(self._of_line(top))):
                yield _likeliest(layouts, is_from_tool=bool(COMMENT.match(line)))

    def _of_line(self, top: int) -> Iterator[Layout]:
        first_row = "".join(self._sample(top + 1)[:1])
        seen = set()
        for separator, cells, taken in divisions(self._lines[top:], first_row):
            headings = [self._legend.get(each, each) for each in headings_of(cells)]
            if (way := (separator, *headings)) in seen:
                continue
            seen.add(way)
            found = count_names(self._names, headings)
            if found or not has_number(self._lines[top]):
                options = [
                    self._layout(top, top + taken, headings, separator, each, found)
                    for each in self._separators(top, separator, len(headings))
                ]
                # Rows that do not fit are refused, and are then counted by their own separator.
                yield max(options, key=lambda k: (k.fit, k.numbers if k.fit else k.numbers > 0))

    def _separators(self, top: int, own: str, width: int) -> list[str]:
        """Those that the rows may have, the heading's `own` first."""
        if width == 1:
            return [each for each in SEPARATORS if each not in self._lines[top]][:1] or [own]
        sample = "\n".join(self._sample(top + 1))
        others = [each for each in SEPARATORS if each != own and each in sample]
        # Under other separators, commas between bare digits are decimal ones.
        is_decimal = not COMMENT.match(self._lines[top]) and not re.search(r"\.|, ", sample)
        return [own, *(each for each in others if not (each == "," and is_decimal))]

    def _layout(
        self, top: int, start: int, headings: list[str], own: str, separator: str, found: int
    ) -> Layout:
        sample, width = self._sample(start), len(headings)
        rows = _split_sample(sample, separator, width)
        numbers, named = count_numbers(rows), filled_width(headings)
        fitting = sum(named <= len(row) and filled_width(row) <= width for row in rows)
        fit = FITS if numbers and 2 * fitting > len(rows) else MISFIT
        row_names = False
        if numbers and all(len(row) == width + 1 and row[-1] for row in rows):
            fit = self._fit_with_row_names(top, headings, sample, rows, separator)
            row_names = fit != MISFIT
        headings = [""] * row_names + headings
        return Layout(top, start, headings, own, separator, found, fit, numbers, row_names)

    def _fit_with_row_names(
        self, top: int, headings: list[str], sample: list[str], rows: Rows, separator: str
    ) -> int:
        """R and pandas write no heading over their row names. Any other may be missing anywhere."""
        line, names = self._lines[top], [row[0] for row in rows]
        if len(set(names)) < len(names) or is_label(headings[0]):
            return MISFIT
        are_whole = all(each.isdecimal() for each in names)
        if all(each.startswith('"') for each in [line, *sample]):
            return FITS if are_whole or not count_numbers([names]) else MISFIT
        indent = len(line) - len(line.lstrip(" "))
        if are_whole and sample[0].index(names[0]) + len(names[0]) <= indent:
            return FITS
        counts = ([str(k) for k in range(first, first + len(names))] for first in (0, 1))
        # Among commas, the count may be what stands before the decimals of 0,5 and 1,5.
        if len(names) < 2 or names not in counts or separator == ",":
            return MISFIT
        return FITS_WITH_ROW_NAMES if separator == " " else FITS

    def _rank(self, layout: Layout) -> tuple[int, ...]:
        """A title may name the inputs too, and a heading may come again further down.

        Of two that are as likely, the upper is taken, so that the lower is checked against it.
        """
        first = next((k for k in self._data if k >= layout.start), len(self._lines))
        row = _split_sample(self._lines[first : first + 1], layout.separator, 0)
        cells = sum(map(len, row))
        heads_data = cells == len(layout.headings) or 2 * count_numbers(row) > cells
        is_credible = layout.heading_separator != " " or heads_data
        is_plain = not _is_prose(layout.headings)
        return layout.found, is_credible, -first, is_plain, layout.fit, -layout.top

    def _without_heading(self) -> Layout | None:
        """From the first row of numbers on, with the columns known by their numbers."""
        if not (sample := self._sample(0)):
            return None
        splits = {each: _split_sample(sample, each, 0) for each in SEPARATORS}

        def share_of_numbers(separator: str) -> tuple[float, bool]:
            rows, occurs = splits[separator], separator in sample[-1]
            return count_numbers(rows) / max(1, sum(map(filled_width, rows))), occurs

        separator = max(SEPARATORS, key=share_of_numbers)
        if not (rows := splits[separator]):
            return None
        width = collections.Counter(map(len, rows)).most_common(1)[0][0]
        top, row = next(
            (k, row)
            for k, row in zip(self._data, rows, strict=False)
            if len(row) == width or count_numbers([row]) == len(row)
        )
        if are_positions(row):
            return Layout(top, top + 1, list(row), separator, separator)
        return Layout(top, top, numbered_headings(width), separator, separator)

    def _sample(self, start: int) -> list[str]:
        below = (self._lines[k] for k in self._data if k >= start)
        return list(itertools.islice(below, SAMPLED_ROWS))


def _likeliest(layouts: list[Layout], is_from_tool: bool) -> Layout:
    """Of the ways to divide one line, which come with the plainest first."""
    plainest = max(layouts, key=lambda each: each.found)
    # Only a tool puts tabs between groups of columns and spaces within them. People put spaces
    # within a heading.
    if not is_from_tool and plainest.found and plainest.heading_separator != " ":
        words = list(filter(None, plainest.headings))
        layouts = [
            each
            for each in layouts
            if each.heading_separator != " " or list(filter(None, each.headings)) == words
        ]
    return max(layouts, key=lambda k: (k.found > 0, k.fit, k.found, is_from_tool * k.numbers))


def heading_again(line: str, layout: Layout, names: Sequence[str]) -> list[str] | None:
    """The cells of a line further down that heads the same table again, or another."""
    if not is_word(without_comment_mark(line)):
        return None
    for separator, cells, _ in divisions([line], ""):
        again = [""] * layout.row_names + headings_of(cells)
        suits = len(again) == len(layout.headings) or separator != " "
        if suits and not _is_prose(again) and count_names(names, again) == len(names):
            return again
    return None


def _is_prose(cells: Sequence[str]) -> bool:
    return any(map(PROSE.fullmatch, cells))


def _split_sample(lines: Sequence[str], separator: str, width: int) -> Rows:
    """Line by line, so that a stray quotation mark spoils one row only."""
    try:
        return [row for line in lines for row in split_rows([line], separator, width)]
    except csv.Error:
        return []
