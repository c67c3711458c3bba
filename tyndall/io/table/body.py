"""The lines under a header that are data."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice, repeat

from tyndall.io.table.cells import is_meant_as_number, is_units_row, split_line
from tyndall.io.table.footer import RowPattern
from tyndall.io.table.header import MAX_LINES_ABOVE, Header

_LINES_AT_ONCE = 512
_MOST_LINES_IN_A_CELL = 100
_MOST_LINES_IN_AN_ENDING = MAX_LINES_ABOVE  # It may be the title of the next of several joined files.


@dataclass
class Lines:
    """Lines of text, and the number of each in its file."""

    numbers: list[int] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.texts)

    def append(self, number: int, text: str) -> None:
        """Add one line at the end."""
        self.numbers.append(number)
        self.texts.append(text)

    def extend(self, other: "Lines") -> None:
        """Add lines at the end."""
        self.numbers += other.numbers
        self.texts += other.texts

    def take(self, part: slice) -> "Lines":
        """Remove those lines, and return them."""
        taken = Lines(self.numbers[part], self.texts[part])
        del self.numbers[part]
        del self.texts[part]
        return taken

    def follows_a_gap(self, place: int) -> bool:
        """Whether the file has other lines between this one and the one before."""
        end_of_previous = self.numbers[place - 1] + self.texts[place - 1].count("\n")
        return self.numbers[place] > end_of_previous + 1


class Body:
    """The data lines of a table, in batches.

    Left out are empty lines, comments, a footer, and a header that repeats where files were joined, with its title.
    Any other line is data, so that a faulty row gets a message and is never dropped.

    Attributes:
        footer: the cells of the lines after the data, such as a row of totals. It is filled once the lines have ended.
    """

    def __init__(self, blocks: Iterable[list[str]], header: Header) -> None:
        self.footer: list[list[str]] = []
        self._blocks = blocks
        self._header = header
        self._padding = f' \t"{header.separator}'
        self._headings = header.text.strip(self._padding)
        self._title = {line.strip(self._padding) for line in header.above.split("\n")}
        self._pattern: RowPattern | None = None
        self._follows_a_header = False
        self._waiting = Lines()  # The last lines wait, since they may prove to be a footer.

    def batches(self, rows: int) -> Iterator[Lines]:
        """Up to `rows` lines at a time."""
        for lines in _numbered_lines(self._blocks, self._header):
            if self._are_all_rows(lines.texts):
                self._waiting.extend(lines)
            else:
                for number, line in zip(lines.numbers, lines.texts, strict=True):
                    self._sort(number, line)
            while len(self._waiting) >= rows + _MOST_LINES_IN_AN_ENDING:
                yield self._waiting.take(slice(rows))
        self.footer = self._take_ending()
        while self._waiting:
            yield self._waiting.take(slice(rows))

    def _are_all_rows(self, lines: list[str]) -> bool:
        """Whether `_sort` would keep every line. This is several times quicker than asking it."""
        if self._pattern is None or self._follows_a_header:
            return False
        text = "\n".join(["", *lines])
        has_a_comment = "\n#" in text
        has_a_header = bool(self._headings) and self._headings in text
        are_filled = all(map(str.strip, lines, repeat(self._padding)))
        return are_filled and not has_a_comment and not has_a_header

    def _sort(self, number: int, line: str) -> None:
        """Keep a line, unless it is empty, a comment, or a repeat of the header or of its units."""
        content = line.strip(self._padding)
        if not content or self._is_comment(line):
            return
        if content == self._headings:
            self._take_ending()
            self._follows_a_header = True
            return
        if self._follows_a_header:
            self._follows_a_header = False
            if is_units_row(self._cells(line)):
                return
        if self._pattern is None:
            self._pattern = RowPattern.of(self._cells(line), len(self._header.cells))
        self._waiting.append(number, line)

    def _is_comment(self, line: str) -> bool:
        """A row may start with # too, as in "#3" or "#N/A"."""
        if not line.startswith("#"):
            return False
        cells = self._cells(line)
        if self._pattern is None:
            return len(cells) != len(self._header.cells) or not any(map(is_meant_as_number, cells))
        return not self._pattern.has_a_number(cells)

    def _take_ending(self) -> list[list[str]]:
        """Remove the last lines that are a footer or the next file's title, and return their cells."""
        ending = self._waiting.take(slice(self._start_of_ending(), None))
        return [self._cells(line) for line in ending.texts]

    def _start_of_ending(self) -> int:
        """An ending is a run of titles, totals and remarks. After an empty line, it may be anything unlike a row."""
        start = len(self._waiting)
        pattern = self._pattern
        if pattern is None:
            return start
        for place in reversed(range(1, start)[-_MOST_LINES_IN_AN_ENDING:]):
            line = self._waiting.texts[place]
            cells = self._cells(line)
            is_title = line.strip(self._padding) in self._title
            if pattern.is_surely_data(cells) and not is_title:
                break
            is_no_data = is_title or pattern.is_total(cells) or pattern.is_remark(cells)
            extends_the_ending = is_no_data and start == place + 1
            is_set_apart = self._waiting.follows_a_gap(place) and pattern.opens_a_footer(cells)
            if extends_the_ending or is_set_apart:
                start = place
            elif not pattern.starts_with_a_number:
                break  # Only below rows that start with a number can an empty line set a footer apart.
        return start

    def _cells(self, line: str) -> list[str]:
        return split_line(line, self._header.separator)


def _numbered_lines(blocks: Iterable[list[str]], header: Header) -> Iterator[Lines]:
    """The lines from the first row on, a few hundred at a time. A quoted cell that spans lines makes them one."""
    lines = islice(chain.from_iterable(blocks), header.first_row - 1, None)
    number = header.first_row
    while texts := list(islice(lines, _LINES_AT_ONCE)):
        if '"' not in "".join(texts):
            yield Lines(list(range(number, number + len(texts))), texts)
            number += len(texts)
            continue
        joined = Lines()
        remaining = iter(texts)
        for text in remaining:
            if _ends_within_a_cell(text, header.separator):
                text = _with_rest_of_cell(text, chain(remaining, lines))
            joined.append(number, text)
            number += 1 + text.count("\n")
        yield joined


def _ends_within_a_cell(line: str, separator: str) -> bool:
    """A quote that does not start its cell, as in 5" inlet, opens nothing."""
    if line.count('"') % 2 == 0:
        return False
    last_quote = line.replace('""', "  ").rfind('"')
    return line[:last_quote].rstrip(" ")[-1:] in ("", separator)


def _with_rest_of_cell(line: str, following: Iterator[str]) -> str:
    for more in islice(following, _MOST_LINES_IN_A_CELL):
        line += "\n" + more
        if more.count('"') % 2:
            break
    return line
