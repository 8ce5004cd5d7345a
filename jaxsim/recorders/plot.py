"""Samples as a live matplotlib line plot."""

import collections
import io
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import JaxsimWarning, SceneError, listing
from ..io.files import Draft, is_path, replacing, writing
from .options import MPLLinePlot
from .samples import Sample, column_names

_DPI = 100
_LONGEST_LEGEND = 12
_AS_WRITTEN: Any = {"parse_math": False, "usetex": False}  # a "$" in a user's text is a dollar


def _in_notebook() -> bool:
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    return hasattr(shell, "kernel")


class PlotSink:
    def __init__(self, options: MPLLinePlot) -> None:
        try:
            from matplotlib.figure import Figure
        except ImportError:
            raise SceneError("MPLLinePlot needs matplotlib. Run: pip install matplotlib") from None
        self._options = options
        self._size = tuple(pixels / _DPI for pixels in options.window_size)
        self.figure: Any = Figure(self._size, _DPI, layout="constrained")  # type: ignore[arg-type]
        file = options.save_to_filename
        self._format = Path(str(file)).suffix[1:].lower() if is_path(file) else "png"
        if self._format not in (known := self.figure.canvas.get_supported_filetypes()):
            raise SceneError(
                f"MPLLinePlot cannot save {file}. End it in one of {listing(known, 20)}."
            )
        if file is not None:
            with writing(file, "Nothing was plotted."):
                Draft(file).close()  # fail now, rather than after the run
        self._show: Any = None
        self._shell: Any = None
        self._is_behind = False
        vars(self.figure)["_repr_png_"] = self._png  # or a notebook shows only its name
        if options.show_window is not False:
            self._open_window()
        self._samples: collections.deque[Sample] = collections.deque(maxlen=options.history_length)
        self._lines: dict[str, list[Any]] = {}
        self._next_draw = 0.0

    def _open_window(self) -> None:
        if _in_notebook():
            output = sys.modules["IPython"].display.DisplayHandle()
            output.display({"text/plain": "Waiting for the first step."}, raw=True)
            self._show = lambda: output.update({"image/png": self._png()}, raw=True)
            self._shell = sys.modules["IPython"].get_ipython()
            self._shell.events.register("post_run_cell", self._catch_up)
            return
        from matplotlib import pyplot

        figure = pyplot.figure(figsize=self._size, dpi=_DPI, layout="constrained")
        if figure.canvas.required_interactive_framework:
            self.figure, self._show = figure, self._refresh_window
            figure.show()
            return
        pyplot.close(figure)
        if self._options.show_window or self._options.save_to_filename is None:
            warnings.warn(
                "There is no display for the plot. Pass show_window=False, and either "
                "save_to_filename= or use the recorder's .figure.",
                JaxsimWarning,
                stacklevel=2,
            )

    def _catch_up(self, *_: Any) -> None:
        if self._is_behind:
            self.draw()

    def _png(self) -> bytes:
        picture = io.BytesIO()
        self.figure.savefig(picture, format="png")
        return picture.getvalue()

    def _refresh_window(self) -> None:
        self.figure.canvas.draw_idle()
        self.figure.canvas.flush_events()

    def _labels(self, sample: Sample) -> dict[str, list[str]]:
        labels = {name: column_names(name, x.shape[1:]) for name, x in sample.arrays.items()}
        given = self._options.labels or {}
        if isinstance(given, tuple):
            if len(given) != (count := sum(map(len, labels.values()))):
                raise SceneError(f"MPLLinePlot: labels has {len(given)} names for {count} lines.")
            words = iter(given)
            return {name: [next(words) for _ in own] for name, own in labels.items()}
        for name, own in given.items():
            if len(own) != len(labels.get(name, ())):
                counts = {key: len(lines) for key, lines in labels.items()}
                raise SceneError(
                    f"MPLLinePlot: labels has {len(own)} names for {name!r}, but the data has "
                    f"these lines: {counts}."
                )
        return labels | {name: list(own) for name, own in given.items()}

    def _lay_out(self, sample: Sample) -> None:
        options, labels = self._options, self._labels(sample)
        panels = self.figure.subplots(len(labels), 1, sharex=True, squeeze=False)[:, 0]
        for panel, (name, words) in zip(panels, labels.items()):
            self._lines[name] = [panel.plot([], [])[0] for _ in words]
            key = "" if name == "data" else name
            panel.set_ylabel(", ".join(filter(None, (key, options.y_label))), **_AS_WRITTEN)
            panel.grid(alpha=0.3)
            if words != [name] and len(words) <= _LONGEST_LEGEND:
                legend = panel.legend(self._lines[name], ["x"] * len(words), loc="upper right")
                for text, word in zip(legend.get_texts(), words):
                    text.set(text=word, **_AS_WRITTEN)
        panels[-1].set_xlabel(options.x_label, **_AS_WRITTEN)
        self.figure.suptitle(options.title, **_AS_WRITTEN)

    def write(self, sample: Sample) -> None:
        arrays = sample.arrays.values()
        if len(sample.times) != 1 or not arrays or any(x.dtype.kind == "U" for x in arrays):
            raise SceneError("A plot takes numbers. Log text, and Rows, with CSVFile or NPZFile.")
        if not self._lines:
            self._lay_out(sample)
        self._samples.append(sample)
        self._is_behind = True
        if self._show is not None and (began := time.monotonic()) >= self._next_draw:
            self.draw()
            now = time.monotonic()
            self._next_draw = now + max(0.1, 4 * (now - began))  # a fifth of the time, at most

    def update_lines(self) -> None:
        times = np.array([sample.times[0] for sample in self._samples], float)
        resets = np.flatnonzero(np.diff(times) < 0) + 1  # a line breaks where time goes back
        for name, lines in self._lines.items():
            values = np.array([sample.arrays[name].ravel() for sample in self._samples], float)
            for line, column in zip(lines, values.T):
                line.set_data(*(np.insert(x, resets, np.nan) for x in (times, column)))
        for panel in self.figure.axes:
            panel.relim()
            panel.autoscale_view()

    def draw(self) -> None:
        self.update_lines()
        self._is_behind = False
        if self._show is not None:
            self._show()

    def close(self) -> None:
        if self._shell is not None:
            self._shell.events.unregister("post_run_cell", self._catch_up)
        self.draw()
        if self._options.save_to_filename is not None:
            with replacing(self._options.save_to_filename) as stream:
                self.figure.savefig(stream, format=self._format)
