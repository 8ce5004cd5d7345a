"""`Scene`, with all the ways to save it, open it and record it."""

import contextlib
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

from ..errors import JaxsimWarning, SceneError, SerializationError, listing, suggestion
from ..io import text, writer
from ..io.archive import Archive, reading
from ..io.arrays import named
from ..io.files import File, is_path, replacing
from ..io.payloads import changed
from ..options import ProfilingOptions, ViewerOptions, VisOptions
from ..recorders.film import Film
from ..recorders.kinds import Log, Recording
from ..recorders.options import RecorderOptions, TrajectoryFile, VideoFile
from ..recorders.recorder import Recorder, claim, each
from ..renderers import Renderer
from ..solvers.core.pytree import same_structure
from . import callbacks, inputs
from .contents import SceneContents
from .core import SceneCore
from .script import script_of
from .trajectory import Trajectory


class Display(TypedDict, total=False):
    """What a loader takes to replace the recorded options that leave the physics alone."""

    viewer_options: ViewerOptions | None
    vis_options: VisOptions | None
    renderer: Renderer | None
    profiling_options: ProfilingOptions | None
    show_FPS: bool | None
    show_viewer: bool


def _check_display(display: Display) -> None:
    known = list(Display.__annotations__)
    for name in display:
        if name not in known:
            raise SceneError(
                f"A loader takes no {name}=: it replaces only options that leave the physics "
                f"alone. {suggestion(name, known)}"
            )
    SceneCore(**display)


class Scene(SceneContents):
    """A description of a world, and once built, its current `Model` and `SimState`.

    All is saved and copied but callbacks, recorders, debug drawings and the viewer.

    Args:
        sim_options: Time step, gravity and the rest of what all solvers share.
        rigid_options: The rigid solver's.
        mpm_options: The MPM solver's.
        fem_options: The FEM solver's.
        pbd_options: The PBD solver's.
        sph_options: The SPH solver's.
        sf_options: The smoke solver's.
        profiling_options: What `step` prints.
        viewer_options: The viewer's server, view and pace.
        vis_options: What cameras and the viewer draw.
        renderer: One of `js.renderers`, for the cameras.
        show_FPS: Short for `ProfilingOptions(show_FPS=)`.
        show_viewer: Whether `build` starts a viewer, for a browser.
        options: All options at once. The other arguments replace their parts of it.
    """

    @classmethod
    def _from(cls, archive: Archive, frame: int | None, display: Display) -> Self:
        """The scene of an open file, at a frame or else not built."""
        contents, scene = archive.contents(frame), cls.__new__(cls)
        options = contents.recipe.options
        if display.get("show_viewer"):  # a file must not open a server to the network
            options = options.replace(viewer=options.viewer.replace(host=ViewerOptions().host))
        SceneCore.__init__(scene, options=options, **display)
        scene._adopt(contents, archive.as_built[0] if contents.built else None)
        return scene

    @classmethod
    def _from_snapshot(cls, archive: Archive, display: Display) -> Self:
        with archive.once():
            return cls._from(archive, archive.n_frames - 1 if archive.n_frames else None, display)

    def _write(self, file: File, kind: str) -> None:
        chunks = self._packer.chunks(self._contents(with_state=kind != "scene"), kind)
        claim(file, self._recorders)
        with replacing(file) as stream:
            writer.write_file(stream, chunks)

    # Snapshots.

    def snapshot(self) -> bytes:
        """The whole scene as bytes, built or not. Equal scenes give equal bytes."""
        return self._packer.snapshot(self._contents())

    @classmethod
    def restore(cls, data: bytes, **display: Unpack[Display]) -> Self:
        """A new scene from what `snapshot` returned."""
        _check_display(display)
        return cls._from_snapshot(Archive.of_bytes(data), display)

    def snapshot_json(self) -> str:
        """The same as `snapshot`, and as exact, but as text to read or compare."""
        return text.to_text(self._contents())

    @classmethod
    def restore_json(cls, text: str, **display: Unpack[Display]) -> Self:
        """A new scene from what `snapshot_json` returned."""
        _check_display(display)
        return cls._from_snapshot(Archive.of_text(text), display)

    def __reduce__(self) -> tuple[Any, ...]:
        own = vars(SceneCore())
        extra = {name: value for name, value in vars(self).items() if name not in own}
        return type(self).restore, (self.snapshot(),), extra or None

    # Scene files.

    def _leave_out_callbacks(self) -> None:
        functions = self._callbacks.functions
        if physical := [f for f in functions if self._callbacks.changes_physics(f)]:
            raise SerializationError(
                f"The callback {listing(map(callbacks.name_of, physical))} changes the physics, "
                "and a file holds no code. Take it out with remove_pre_step_callback, or keep its "
                "effect with start_recording."
            )
        if functions:
            warnings.warn(
                f"The callback {listing(map(callbacks.name_of, functions))} is left out, since a "
                "file holds no code. Register it again after loading.",
                JaxsimWarning,
                stacklevel=3,
            )

    def export(self, path: File) -> None:
        """Write the options, entities, assets and user data. The file needs no other to open.

        It holds no state, and no parameter that was set after the build; `save_checkpoint` does.
        """
        self._leave_out_callbacks()
        if self._as_built is not None and (
            moved := changed(named(self.model), named(self._as_built))
        ):
            warnings.warn(
                f"export leaves out what was set after the build: {listing(moved)}. To keep it, "
                "use save_checkpoint.",
                JaxsimWarning,
                stacklevel=2,
            )
        self._write(path, "scene")

    @classmethod
    def load(cls, path: File, **display: Unpack[Display]) -> Self:
        """A scene that is not yet built, from an export, a checkpoint or a trajectory."""
        _check_display(display)
        with Archive.open(path).once() as archive:
            return cls._from(archive, None, display)

    def export_script(self, path: File) -> None:
        """Write a Python script that rebuilds the scene, with its parameters and its state.

        The script reads the scene's robot and mesh files. If one is gone or has changed, the script
        reads an export of the scene instead, which is written beside it as `<name>.assets.mcap`.
        """
        self._leave_out_callbacks()
        assets = Path(str(path)).with_suffix(".assets.mcap") if is_path(path) else None
        script, needs_assets = script_of(self, self._contents(), assets.name if assets else None)
        if needs_assets:
            if assets is None:
                raise SerializationError(
                    "A file of this scene is gone or has changed, so its assets must be written "
                    "beside the script. Give export_script a path."
                )
            self._write(assets, "scene")
        claim(path, self._recorders)
        with replacing(path) as stream:
            stream.write(script.encode())

    # Checkpoints.

    def save_checkpoint(self, path: File) -> None:
        """Write the scene, its parameters and its state. A path is replaced whole or not at all."""
        self.get_state()
        self._write(path, "trajectory")

    @classmethod
    def load_checkpoint(cls, path: File, **display: Unpack[Display]) -> Self:
        """A built scene, from a checkpoint or from the last frame of a trajectory."""
        _check_display(display)
        with Archive.open(path).once() as archive:
            return cls._from(archive, archive.n_frames - 1, display)

    def restore_checkpoint(self, path: File) -> None:
        """Take the parameters, state, initial state and user data of a file's last frame.

        This scene must have the same entities, joints, solver options and batch size.
        """
        current = self.get_state()
        with Archive.open(path).once() as archive:
            _, notes, built = archive.contents(archive.n_frames - 1)
        assert built is not None, "a frame was asked for"
        self._require_fresh()
        inputs.checked_state(built.state, current)
        if not same_structure(built.model, self.model):
            cause = inputs.description_difference(self.desc, archive.description)
            cause = cause or "it has another structure"
            raise SceneError(f"{archive.name} does not fit: {cause}. Use Scene.load_checkpoint.")
        model = inputs.checked_model(built.model, self.model, current)
        if cause := inputs.description_difference(self.desc, archive.description):
            warnings.warn(
                f"{archive.name} was described otherwise: {cause}. Its numbers are now in force, "
                "but this scene's options and morphs still show the old ones. For the file's own, "
                "use Scene.load_checkpoint.",
                JaxsimWarning,
                stacklevel=2,
            )
        self.envs_offset = built.envs_offset
        self._take_notes(notes)
        self._jump(model, built.state, built.initial, None)

    # Recording.

    def start_recording(self, options: TrajectoryFile) -> Recorder:
        """Record the scene from now, or from its build. Frame 0 is the state before any step."""
        self._world.require_alive()
        if not isinstance(options, TrajectoryFile):
            raise SceneError(
                f"start_recording takes a js.recorders.TrajectoryFile(path), but got "
                f"{type(options).__name__}. Logs and plots go to add_recorder."
            )
        recording = Recording(options, self._contents, self._packer, self._recorders)
        if self.is_built:
            recording.begin()
        return recording

    def add_recorder(self, data_func: Callable[[], Any], options: RecorderOptions) -> Any:
        """Log what `data_func()` returns after steps: numbers, text, arrays, or a dict of them.

        Args:
            data_func: Such as `robot.get_qpos`, or `js.recorders.contact_points(scene)`.
            options: A `CSVFile`, an `NPZFile` or an `MPLLinePlot`, from `js.recorders`; or for
                images, a `VideoFile`.
        """
        self._world.require_alive()
        if not callable(data_func):
            raise SceneError(
                f"data_func must be a function of no arguments, but got {type(data_func).__name__}."
                " Pass robot.get_qpos, for example, without calling it."
            )
        kind: Any = Film if isinstance(options, VideoFile) else Log
        return kind(data_func, options, self._recorders)

    @property
    def recorders(self) -> list[Recorder]:
        """The recordings and logs that are running."""
        return list(self._recorders)

    def stop_recording(self, recorder: Recorder | None = None) -> None:
        """Stop one recorder, or all recordings and logs, and finish their files."""
        if not isinstance(recorder, Recorder | None):
            raise SceneError(
                "stop_recording takes what start_recording or add_recorder returned, not "
                f"{type(recorder).__name__}."
            )
        each(self._recorders if recorder is None else [recorder], Recorder.stop)

    @classmethod
    def load_trajectory(cls, path: File, **display: Unpack[Display]) -> Trajectory:
        """Open a recording. Its frames stay in the file until they are asked for."""
        _check_display(display)
        archive = Archive.open(path)
        with contextlib.ExitStack() as on_failure, reading(archive.name):
            on_failure.callback(archive.close)
            trajectory = Trajectory(archive, cls._from(archive, 0, display))
            on_failure.pop_all()
        return trajectory
