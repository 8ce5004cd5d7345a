"""Samples as the rows of a CSV file."""

import csv
import io
import re
import time
from typing import Any

import numpy as np

from ..errors import SceneError
from ..io.files import Draft, writing
from .options import CSVFile
from .samples import TIME, Sample, column_names

_OUTCOME = "The rows that reached it before are kept."
_NOT_PLAIN_TEXT = re.compile(
    r"""[\t\r'] | \s*[=+\-@\uff1d\uff0b\uff0d\uff20]  # a formula
    | \s*(true|false|\#[a-z/0]+[!?]?)\s*$  # a boolean, or an error code
    | [\s$(.]*\d[\d\s.,:/%e+\-)]*([ap]m)?$  # a number, date or time
    """,
    re.VERBOSE | re.IGNORECASE,
)


def as_text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula, or making it a number."""
    return f"'{text}" if _NOT_PLAIN_TEXT.match(text) else text


def _cells(array: np.ndarray) -> list[Any]:
    return [as_text(str(x)) for x in array.flat] if array.dtype.kind == "U" else list(array.flat)


class CSVSink:
    def __init__(self, options: CSVFile) -> None:
        self._options = options
        with writing(options.path, "What was there is unchanged."):
            self._draft = Draft(options.path)
            self._draft.publish()
        self._flushed = time.monotonic()
        self._has_header = False

    def _put(self, rows: list[list[Any]], mark: str = "") -> None:
        text = io.StringIO()
        csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
        with writing(self._options.path, _OUTCOME):
            self._draft.stream.write((mark + text.getvalue()).encode(errors="backslashreplace"))
            if self._options.save_every_write or time.monotonic() - self._flushed > 1:
                self._draft.flush()
                self._flushed = time.monotonic()

    def _put_header(self, names: list[str], has_text: bool) -> None:
        # Without a byte order mark, Excel reads UTF-8 as the local code page.
        mark = "\ufeff" if has_text or not "".join(names).isascii() else ""
        self._put([[TIME, *map(as_text, names)]], mark)
        self._has_header = True

    def write(self, sample: Sample) -> None:
        arrays = sample.arrays
        if not self._has_header:
            names = [n for name, x in arrays.items() for n in column_names(name, x.shape[1:])]
            given = self._options.header
            if given is not None and len(given) != len(names):
                raise SceneError(
                    f"CSVFile: header has {len(given)} names, but the data has {len(names)} "
                    f"columns. Give one name for each; {TIME!r} is added in front."
                )
            self._put_header(
                list(given or names), any(x.dtype.kind == "U" for x in arrays.values())
            )
        self._put(
            [
                [moment, *(cell for x in arrays.values() for cell in _cells(x[i : i + 1]))]
                for i, moment in enumerate(sample.times)
            ]
        )

    def close(self) -> None:
        try:
            if not self._has_header:
                self._put_header(list(self._options.header or ()), has_text=False)
            with writing(self._options.path, _OUTCOME):
                self._draft.flush()
        finally:
            self._draft.close()
