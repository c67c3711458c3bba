"""The one reader of tables, as people type them and as spreadsheets and instruments save them.

Every table takes the same steps, a megabyte at a time:

1. `header` finds where it starts, and how its cells are separated.
2. `body` leaves out what is not data, such as a repeated header or a `footer`.
3. `rows` has pandas split the rest.
4. `numbers` reads cells with either decimal mark, thousands separators or a percent sign.

`read_slices` and `read_whole` give columns that are known by their headings, as data frames. `read_table` gives a
small table of numbers that may have no header at all.
"""

from tyndall.io.table.cells import split_line
from tyndall.io.table.header import MAX_COLUMNS, Header, Naming, NoHeaderError, find_header
from tyndall.io.table.numbers import numbers_in
from tyndall.io.table.numeric import MAX_MEGABYTES, Table, read_table
from tyndall.io.table.slices import MAX_VALUES, ROWS, read_slices, read_whole

__all__ = [
    "MAX_COLUMNS",
    "MAX_MEGABYTES",
    "MAX_VALUES",
    "ROWS",
    "Header",
    "Naming",
    "NoHeaderError",
    "Table",
    "find_header",
    "numbers_in",
    "read_slices",
    "read_table",
    "read_whole",
    "split_line",
]
