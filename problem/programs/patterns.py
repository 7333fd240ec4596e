"""Finding numbers in a program's text with the user's regular expression.

Patterns are written for a run that went well. One for digits does not match a last `Cd = nan`, and
the step before would pass for the result. So a looser twin of it searches between its matches.
"""

import itertools
import re
from collections import deque
from collections.abc import Iterable, Iterator

from leadline.problem.programs.readouts import NOT_FINITE_TEXT, NUMBER_TEXT, SIGN, Readout, readout

# A match of several lines may lie across two blocks.
OVERLAP_CHARACTERS = 2**16
LONGEST_NUMBER = 40
QUOTED_CHARACTERS = 200

# In the program's text.
NOT_FINITE_WORD = rf"(?<![A-Za-z_]){NOT_FINITE_TEXT}(?![A-Za-z_])"
# Not as a part of a label, as in L-inf, inf-norm or "U inf = 3".
LOST_VALUE = re.compile(rf"(?<![A-Za-z]-){NOT_FINITE_WORD}(?!-[A-Za-z]| *=)")
# Fortran fills a field with stars if its number does not fit. A longer row of them is a rule.
STARS = r"(?<!\*)\*{2,25}(?!\*)"
# No part of a name, a version or a date. In fixed columns a sign may touch the exponent before it.
LONE_NUMBER = re.compile(
    rf"(?:(?<![\w.])|(?<=[dDeE][-+]\d\d)(?=[-+]))(?:{NOT_FINITE_WORD}|{NUMBER_TEXT}(?!\.?\d))"
)
PART_OF_NUMBER = re.compile(rf"{NUMBER_TEXT}[-+dDeE]*")
BROKEN_EXPONENT = re.compile(r"[dDeE](?:[-+]\**|\*+|\Z)(?![\d*])")
# A decimal comma, or one between thousands. A separator would be in the pattern.
AFTER_COMMA = re.compile(r",\d\S*")

# In the user's pattern.
REPEAT = r"(?:[*+?]|\{\d*,?\d*\})[?+]?"
PIECE = (
    r"\(\?#[^)]*\)|\(\?[a-zA-Z]+\)|\(\?P=\w+\)|\((?:\?(?:P<\w+>|<?[=!]|>|\(\w+\)|[a-zA-Z-]*:))?"
    r"|(?:\[\^?\]?(?:\\.|[^\]\\])*\]|\\N\{[^}]*\}|\\x\w\w|\\u\w{4}|\\U\w{8}|\\\d+|\\.|[^\\])"
    rf"(?:{REPEAT})?"
)
DIGITS = re.compile(rf"(?:\\d|\[(?=.*(?:\\d|0-9))(?:\\d|0-9|\\?[-+.]|[dDeE])+\])(?:{REPEAT})?")
NUMBER_PIECE = re.compile(rf"{DIGITS.pattern}|(?:\\\.|\[(?:\\?[-+.]|[dDeE])+\])(?:{REPEAT})?|-\?")
WILDCARD = re.compile(r"(?:\.|\\[DSW]|\[\^.*\])(?:[*+?][?+]?)?")
LAYOUT = re.compile(rf"(?:\s|\\[stnrbAZ]|\[(?: |\\[st])+\]|[$^])(?:{REPEAT})?|\(\?[a-zA-Z]+\)")
COUNTED = re.compile(r"\{\d+\}$|\\d\\d$")
SPELLED_OUT = re.compile(rf"{DIGITS.pattern}|\d|\\?-|\\\+")
SPACE = re.compile(rf"(?: |\\[st]|\[(?: |\\[st])+\])(?:{REPEAT})?")
COLUMNS = re.compile(r"(?:\.|\[.*(?: |\\s).*\])\{\d+\}")


class NumberPattern:
    """A pattern whose group, or else whose whole match, is a number."""

    def __init__(self, pattern: re.Pattern[str]) -> None:
        self.pattern = pattern
        before, marked, after = _divided(pattern)
        group = marked[1:-1]
        lead = [each for each in before if not LAYOUT.fullmatch(each)]
        previous, following = "".join(before[-1:] if marked else []), "".join(after[:1])
        has_columns = any(map(COLUMNS.fullmatch, before + after))
        self._is_column = any(map(COLUMNS.fullmatch, group or before))
        self._is_counted = has_columns or bool(COUNTED.search("".join(group)))
        # Where the pattern spells out what touches the number, that is no part of it.
        self._starts_on_purpose = has_columns or bool(SPELLED_OUT.fullmatch(previous))
        self._ends_on_purpose = bool(SPELLED_OUT.fullmatch(following))
        self._skips_to_number = bool(lead and WILDCARD.fullmatch(lead[-1]))
        self._loose = re.compile(_loosened(before, marked, after), pattern.flags)

    def readouts(self, blocks: Iterable[str], file: str, only_last: bool) -> Iterator[Readout]:
        """With `only_last`, those before the last may be left out."""
        text, start = "", 0
        for block, following in itertools.pairwise(itertools.chain(blocks, [""])):
            text += block
            limit = max(start, len(text) - OVERLAP_CHARACTERS) if following else len(text)
            for match in self._matches(text, start, limit, only_last):
                yield self._readout(match, file)
                start = match.end()
            # The text just before the limit stays, for ^ and for a number's first digits.
            dropped = max(0, limit - LONGEST_NUMBER)
            text, start = text[dropped:], max(start, limit) - dropped

    def _matches(
        self, text: str, start: int, limit: int, only_last: bool
    ) -> Iterator[re.Match[str]]:
        """Those that begin from `start` and before `limit`."""

        def found(pattern: re.Pattern[str], first: int, end: int) -> Iterator[re.Match[str]]:
            return (k for k in pattern.finditer(text, first, end) if k[0] and k.start() < limit)

        strict = found(self.pattern, start, len(text))
        for match in deque(strict, maxlen=1) if only_last else strict:
            if not only_last:
                yield from found(self._loose, start, match.start())
            yield match
            start = match.end()
        yield from found(self._loose, start, len(text))

    def _readout(self, match: re.Match[str], file: str) -> Readout:
        text, (start, end) = match.string, match.span(self.pattern.groups)
        if start < 0:  # The group was optional.
            start = end = match.end()
        start += len(text[start:end]) - len(text[start:end].lstrip())
        skipped = text[match.start() : start] if self._skips_to_number else ""
        if lost := LOST_VALUE.search(skipped):
            start, end = (match.start() + each for each in lost.span())
        elif PART_OF_NUMBER.fullmatch(text, start, end) and not self._is_column:
            start, end = self._whole_number(text, start, end)
            rest = BROKEN_EXPONENT.match(text, end)
            if end >= match.end() and "." not in text[start:end]:
                rest = rest or AFTER_COMMA.match(text, end, end + LONGEST_NUMBER)
            end = rest.end() if rest else end
        found = " ".join(text[min(start, match.start()) : max(end, match.end())].split())
        return readout(text[start:end], f"{file}: {found[-QUOTED_CHARACTERS:]}")

    def _whole_number(self, text: str, start: int, end: int) -> tuple[int, int]:
        """All of the number of which a pattern such as [\\d.]+ takes a part, and no neighbour."""
        first = start if self._starts_on_purpose else max(0, start - LONGEST_NUMBER)
        nearby = LONE_NUMBER.finditer(text[first : end + LONGEST_NUMBER])
        spans = ((first + each.start(), first + each.end()) for each in nearby)
        low, high = next(((a, b) for a, b in spans if a <= start and end <= b), (start, end))
        caught, rest = text[start:end], text[end:high]
        if self._is_counted and re.search("[dDeE]", caught) and text[low:start][-1:].isdigit():
            low = start
        # After counted decimals only an exponent goes on, and a bare one has one digit before it.
        goes_on = re.search("[dDeE#]", caught + rest) or (
            re.fullmatch(r"\D?\d?\.\d+", caught) and re.fullmatch(r"[-+]\d{3}", rest)
        )
        if self._ends_on_purpose or (self._is_counted and not goes_on):
            high = end
        return low, high


def _divided(pattern: re.Pattern[str]) -> tuple[list[str], list[str], list[str]]:
    """Its pieces before the group, of the group with its brackets, and after it."""
    comment = r"#[^\n]*|" if pattern.flags & re.VERBOSE else ""
    pieces = re.findall(comment + PIECE, pattern.pattern, re.DOTALL)
    if comment:
        pieces = [each for each in pieces if not each.startswith("#") and not each.isspace()]
    if not pattern.groups:
        return pieces, [], []
    first = next(k for k, each in enumerate(pieces) if each == "(" or each.startswith("(?P<"))
    depth = 0
    for last in range(first, len(pieces)):
        depth += _nesting(pieces[last])
        if not depth:
            break
    return pieces[:first], pieces[first : last + 1], pieces[last + 1 :]


def _nesting(piece: str) -> int:
    is_whole = re.fullmatch(r"\(\?[^(].*\)", piece, re.DOTALL)
    return 0 if is_whole else piece.startswith("(") - piece.startswith(")")


def _loosened(before: list[str], group: list[str], after: list[str]) -> str:
    """The pattern, with room for a sign, NaN and the like wherever it has a number."""
    context = [each for each in before + after if not LAYOUT.fullmatch(each)]
    if not group:
        context = [each for each in context if not NUMBER_PIECE.fullmatch(each)]
    garbled = NOT_FINITE_WORD + (f"|{STARS}" if context else "")
    if not group:
        return _with_loose_fields(before, garbled)
    padding = list(itertools.takewhile(SPACE.fullmatch, reversed(before)))[::-1]
    head = _with_loose_fields(before[: len(before) - len(padding)], garbled)
    # In a field of fixed width, NaN has more room before it, and a sign or stars may leave none.
    head += rf"(?:{''.join(padding)}|[ \t]+|(?=[-*]))" if padding else ""
    # In a place that the pattern pins down, whatever stands there is the value.
    options = [garbled]
    if context and not any(map(WILDCARD.fullmatch, before)):
        options.append(NUMBER_TEXT)
        label = "".join(each for each in before if not LAYOUT.fullmatch(each))
        if re.search(r"[^\W\d].*[=:]$", label):
            options.append(r"[^\s,;=]+|$")
    options.insert(1, f"{SIGN}?(?:{''.join(group[1:-1])})")
    return head + group[0] + "|".join(options) + group[-1] + _with_loose_fields(after, garbled)


def _with_loose_fields(pieces: list[str], garbled: str) -> str:
    """Another column's NaN or sign must not hide a line either."""
    text = ""
    field: list[str] = []
    lookarounds: list[bool] = []  # For each open bracket. What they look at has a fixed width.
    for piece in [*pieces, ""]:
        is_exponent = bool(field) and piece in ("e", "E")
        if (is_exponent or NUMBER_PIECE.fullmatch(piece)) and not any(lookarounds):
            field.append(piece)
            continue
        digits = "".join(field)
        if any(map(DIGITS.fullmatch, field)):
            any_number = f"|{NUMBER_TEXT}" if "." in digits else ""
            digits = f"(?:{garbled}|{SIGN}?{digits}{any_number})"
        text, field = text + digits + piece, []
        if _nesting(piece) > 0:
            lookarounds.append(piece.endswith(("=", "!")))
        elif _nesting(piece) < 0:
            lookarounds = lookarounds[:-1]
    return text
