from tyndall.io.csv_rows import append_csv  # noqa  MERGE
from tyndall.io.write import write_parts, write_slices  # noqa
