"""Named columns of raw cells, and which heading goes by which name."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from leadline.problem.errors import InputError

MAX_TITLE_ROWS = 200
IN_MEMORY = "the table"
PARQUET = (".parquet", ".pq")
OPTION = "(an option of Table, of leadline predict, and of a file in campaign.toml)"
# What starts a remark, or a heading, in NumPy and OpenFOAM, MATLAB and COMSOL, Fortran, and C.
COMMENT = re.compile(r"[ \t]*(#+|%+|!+|//)")
UNIT = re.compile(r"\s*(\[.*\]|\(.*\))\s*$|\s+/\s.*$")
# After a space, so that abs(p) stays whole. COMSOL adds the place or the time behind the unit.
SPACED_UNIT = re.compile(r" (\[[^\]]*\]|\((?:[^()]|\([^()]*\))*\))(, Point:.*| @ .*)?$")
# As ANSYS Workbench heads its parameters.
NUMBERED = re.compile(r"(P\d+) - (.+)")
LABEL = re.compile(
    r"|unnamed:.*|((run|case|job|sample|sim|simulation|trial|row|test)\W?)?(id|n[or]\.?|number|#)?"
    r"|%?((eval|evaluation|mcmc)id|interface)"  # Dakota's
    r"|name|index|seed|date|datum|timestamp|(comment|note|remark)s?"
)

Rows = Sequence[Sequence[Any]]


@dataclass(frozen=True)
class Sheet:
    """Columns of cells under their headings.

    Attributes:
        rows: The number of each row as its user sees it; in a DataFrame, its position from 0.
        short: The positions of the rows that have fewer cells than there are headings.
        frame: A Parquet file's DataFrame, whose columns have types.
        is_headed: If not, the `headings` are the columns' numbers.
        is_from_tool: Whether the heading stands behind a comment mark, as a tool's does.
        has_row_names: Whether the first column is taken for names of rows that have no heading.
    """

    label: str
    headings: list[str]
    columns: list[Any]
    rows: np.ndarray
    separator: str | None = None
    short: Sequence[int] = ()
    frame: Any = None
    is_headed: bool = True
    is_from_tool: bool = False
    has_row_names: bool = False


def folded(text: str) -> str:
    """What is left of a name when letter case, spacing and typography do not count."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", text).casefold()).lstrip("#\ufeff")


def matches(name: str, headings: Sequence[str], taken: Collection[str] = ()) -> list[int]:
    """The headings that are this name to the letter, or else when folded or without a unit.

    Args:
        taken: Other names, whose headings are not to be had: there may be both a t and a T.
    """
    if exact := [k for k, each in enumerate(headings) if each == name]:
        return exact
    wanted = {folded(name), folded(_unmarked(name))}
    return [
        k
        for k, each in enumerate(headings)
        if not wanted.isdisjoint(_spellings(each).values())
        and (name in _spellings(each) or _spellings(each).keys().isdisjoint(taken))
    ]


def count_names(names: Sequence[str], cells: Sequence[str]) -> int:
    """How many of these names head a column, if the cells are headings."""
    words = list(filter(is_word, cells))
    return sum(bool(matches(name, words)) for name in names) if words else 0


def is_word(cell: str) -> bool:
    return bool(re.search(r"[^\W\deE]|^\D+$|^[eE]", cell))


def is_label(heading: str) -> bool:
    """Whether such a column names, counts or describes the runs, and so is no output."""
    return bool(LABEL.fullmatch(folded(heading)))


def quantities_in(sheet: Sheet) -> list[str]:
    """The headings without what a tool adds to a quantity's name: a mark, a number and a unit."""
    first = sheet.headings[0]
    # A DataFrame may have been read from such a file. In "% error", though, the sign is a word.
    is_marked = sheet.is_from_tool or first.startswith("# ")
    names = []
    for heading in [_unmarked(first) if is_marked else first, *sheet.headings[1:]]:
        numbered = NUMBERED.fullmatch(heading)
        name = numbered[2] if numbered else heading
        names.append(SPACED_UNIT.sub("", name) if numbered or is_marked else name)
    return names


def are_positions(row: Sequence[str]) -> bool:
    """Whether this is 0, 1, 2 and so on, as pandas heads columns that have no names."""
    cells = [cell for cell in row if cell]
    return len(cells) > 1 and cells == [str(k) for k in range(len(cells))]


def numbered_headings(count: int) -> list[str]:
    return [str(number) for number in range(1, count + 1)]


def sheet_of_rows(label: str, headings: list[str], rows: Rows, first: int) -> Sheet:
    """Of the rows below a heading, which are numbered from `first`."""
    width = len(headings)
    cells = itertools.zip_longest(*rows, fillvalue="")
    columns = [list(each) for each in itertools.islice(cells, width)]
    columns += [[""] * len(rows)] * (width - len(columns))
    named = max((k + 1 for k, each in enumerate(headings) if each), default=0)
    short = [position for position, row in enumerate(rows) if len(row) < named]
    return Sheet(label, headings, columns, np.arange(len(rows)) + first, short=short)


def headings_of(row: Sequence[Any]) -> list[str]:
    return [" ".join(str(cell).split()) for cell in row]


def sheet_in_memory(source: Any, label: str) -> Sheet:
    """Of a DataFrame, a dict of columns or of single values, or a list of dicts."""
    if any(getattr(getattr(source, "index", None), "names", ())):
        source = source.reset_index(drop=set(source.index.names) <= set(source.columns))
    if not hasattr(source, "keys"):
        if any(hasattr(row, "columns") for row in source):
            raise InputError("This is a list of DataFrames. Join them, with pandas.concat.")
        if not all(hasattr(row, "keys") for row in source):
            raise InputError(f"{label} mixes dicts with other things. Give a dict for each row.")
        names = dict.fromkeys(itertools.chain.from_iterable(row.keys() for row in source))
        source = {name: [row.get(name) for row in source] for name in names}
    named = list(source.items())
    columns = [_as_column(cells) for _, cells in named]
    if len({len(cells) for cells in columns}) > 1:
        raise InputError(f"The columns of {label} have different numbers of values. Even them.")
    rows = np.arange(len(columns[0]) if columns else 0)
    return Sheet(label, headings_of([name for name, _ in named]), columns, rows)


def _as_column(cells: Any) -> Any:
    if isinstance(cells, Mapping):
        return list(cells.values())
    if isinstance(cells, list | tuple | range):
        return list(cells)
    if np.ma.is_masked(cells):  # As netCDF gives them, with a fill value under each gap.
        return np.ma.ravel(cells).tolist()
    array = np.atleast_1d(np.asarray(cells))
    if array.dtype.kind in "fiu" and array.ndim == 1:
        return array
    return array.astype(str).tolist() if array.dtype.kind in "mM" else array.tolist()


def _unmarked(heading: str) -> str:
    mark = COMMENT.match(heading)
    return heading[mark.end() :].strip() or heading if mark else heading


@functools.lru_cache(maxsize=4096)
def _spellings(heading: str) -> dict[str, str]:
    """The names that a heading goes by, each with its folded form."""
    plain = _unmarked(unicodedata.normalize("NFKC", heading))
    names = [heading, plain, *(k.groups() if (k := NUMBERED.fullmatch(plain)) else ())]
    names += [unit.sub("", name) for name in names for unit in (UNIT, SPACED_UNIT)]
    return {name: folded(name) for name in names}
