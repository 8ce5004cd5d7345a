"""Samples as the rows of a CSV file."""

import collections
import contextlib
import csv
import io
import os
import re
from typing import Any

import numpy as np

from ..errors import SceneError, listing
from ..io.files import Draft, writing
from .options import CSVFile
from .samples import TIME, Sample, column_names

_OUTCOME = "The rows that reached it before are kept."
_NOT_PLAIN_TEXT = re.compile(
    r"""[\t\r'] | \s*[=+\-@\uff1d\uff0b\uff0d\uff20]  # a formula
    | \s*(true|false|\#[a-z/0]+[!?]?)\s*$  # a boolean, or an error code
    | (<?n/?a>?|nan|null|none|inf(inity)?|\#n/a\ n/a|1\.\#(ind|qnan))?$  # pandas reads a float
    | [\s\d\-/.]*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)
      (uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?[\s\d\-/.,]*(?<=\d)$  # a date
    | \s*\d+[\s\-/.]*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*$  # or in a month
    | [\s$€£¥(.]*\d[\d\s.,:/%€e+\-)]*([ap]m)?$  # a number, date or time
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
        self._has_header = False
        self._no_rows: Sample | None = None  # its shapes are a guess, so the header waits

    def _put(self, rows: list[list[Any]], mark: str = "") -> None:
        text = io.StringIO()
        csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
        with writing(self._options.path, _OUTCOME):
            self._draft.stream.write((mark + text.getvalue()).encode(errors="backslashreplace"))
            self._draft.flush()
            if self._options.save_every_write and self._draft.folder is not None:
                os.fsync(self._draft.stream.fileno())

    def _put_header(self, names: list[str], has_text: bool) -> None:
        # Without a byte order mark, Excel reads UTF-8 as the local code page.
        mark = "\ufeff" if has_text or not "".join(names).isascii() else ""
        self._put([[TIME, *map(as_text, names)]], mark)
        self._has_header = True

    def _names(self, sample: Sample) -> list[str]:
        return [n for name, x in sample.arrays.items() for n in column_names(name, x.shape[1:])]

    def write(self, sample: Sample) -> None:
        arrays = sample.arrays
        if not len(sample.times):
            self._no_rows = sample
            return
        if not self._has_header:
            names, given = self._names(sample), self._options.header
            if given is not None and len(given) != len(names):
                raise SceneError(
                    f"CSVFile: header has {len(given)} names, but the data has {len(names)} "
                    f"columns. Give one name for each; {TIME!r} is added in front."
                )
            names = list(given or names)
            if twice := [name for name, n in collections.Counter([TIME, *names]).items() if n > 1]:
                raise SceneError(f"CSVFile: two columns are named {listing(twice)}. Rename one.")
            self._put_header(names, any(x.dtype.kind == "U" for x in arrays.values()))
        self._put(
            [
                [moment, *(cell for x in arrays.values() for cell in _cells(x[i : i + 1]))]
                for i, moment in enumerate(sample.times)
            ]
        )

    def close(self) -> None:
        with contextlib.closing(self._draft):
            if not self._has_header:
                guessed = self._names(self._no_rows) if self._no_rows else []
                self._put_header(list(self._options.header or guessed), has_text=False)
