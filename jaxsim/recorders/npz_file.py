"""Samples as the arrays of an NPZ file. They wait on disk, so memory stays flat."""

import contextlib
import tempfile
import zipfile

import numpy as np

from ..io.files import Draft, writing
from .options import NPZFile
from .samples import TIME, Sample

_BLOCK = 1 << 20
_OVERHEAD = 128  # of a small array in memory
_OUTCOME = "What was there is unchanged."


class _Column:
    def __init__(self, first: np.ndarray) -> None:
        self.dtype, self.shape, self.count = first.dtype, first.shape[1:], 0
        self.waiting: list[np.ndarray] = []
        self.blocks: list[int] = []  # offsets in the spool

    def add(self, rows: np.ndarray) -> None:
        if len(rows):  # an empty list has no type of its own
            self.dtype = np.result_type(self.dtype, rows.dtype) if self.count else rows.dtype
            self.shape, self.count = rows.shape[1:], self.count + len(rows)
            self.waiting.append(rows)


class NPZSink:
    def __init__(self, options: NPZFile) -> None:
        self._path = options.path
        with writing(self._path, _OUTCOME):
            self._draft = Draft(self._path)
            self._spool = tempfile.TemporaryFile(dir=self._draft.folder)  # noqa: SIM115
        self._columns = {TIME: _Column(np.zeros(0))}
        self._size = 0

    def _spill(self) -> None:
        for column in self._columns.values():
            if column.waiting:
                offset = self._spool.tell()
                np.save(self._spool, np.concatenate(column.waiting))
                column.blocks.append(offset)
                column.waiting.clear()
        self._size = 0

    def write(self, sample: Sample) -> None:
        for name, rows in {TIME: sample.times, **sample.arrays}.items():
            self._columns.setdefault(name, _Column(rows)).add(rows)
            self._size += rows.nbytes + _OVERHEAD
        if self._size > _BLOCK:
            with writing(self._path, _OUTCOME):
                self._spill()

    def close(self) -> None:
        with contextlib.closing(self._draft), writing(self._path, _OUTCOME), self._spool:
            self._spill()
            with zipfile.ZipFile(self._draft.stream, "w", zipfile.ZIP_DEFLATED) as archive:
                for name, column in self._columns.items():
                    header = {"descr": column.dtype.str, "fortran_order": False}
                    header["shape"] = (column.count, *column.shape)
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        np.lib.format.write_array_header_1_0(member, header)
                        for offset in column.blocks:
                            self._spool.seek(offset)
                            member.write(np.load(self._spool).astype(column.dtype).tobytes())
            self._draft.publish()
