"""`scene.viewer`: a live view of a scene, and the controls that pause and rewind it.

A thread of its own draws, so a slow browser never holds up a step. What the buttons ask for is done
between steps, by the thread that steps, or by the viewer's while nothing does.
"""

import atexit
import collections
import contextlib
import functools
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from ..errors import JaxsimWarning, SceneError
from ..options import ViewerOptions
from ..recorders.video import as_frame
from ..render.camera_pose import plain_array
from ..render.picture import Images
from ..sim.values import require
from . import server
from .panel import Panel
from .puppets import Puppets, aim
from .timeline import Frames, History

_IDLE = 0.4  # s with no step, after which the viewer's thread takes over
_GRACE = 3.0  # s for a page to come back, as when it is reloaded
_DETAILS = 0.25  # s between updates of the entities' text and the cameras' pictures


def _say(text: str) -> None:
    print(f"jaxsim: {text}", flush=True)


class Viewer:
    """Attributes:
    url: The address to open in a browser.
    server: viser's `ViserServer`, to add controls of your own.
    """

    def __init__(self, scene: Any) -> None:
        self._scene, self.options = scene, scene.options.viewer
        self.server = server.start(self.options.host, self.options.port)
        self.server.gui.add_html(server.NO_FADE)
        self.url = server.url_of(self.server)
        self._turn, self._brush = threading.RLock(), threading.RLock()  # to change; to draw
        self._queue: collections.deque[Callable[[], None]] = collections.deque()
        self._stopped, self._paused, self._owed = threading.Event(), self.options.paused, 0
        self._active, self._due, self._attended = 0.0, 0.0, None  # times
        self._puppets: Any = None
        self._shown: Any = None  # the model and the state to draw
        self._drawn: Any = None
        self._captured: Any = None
        self._hidden: Any = None  # a state that a step asked not to be shown
        self._failure, self._busy = "", False
        self._next_details, self._frustums = 0.0, dict[int, Any]()
        buttons = {"Play": self.play, "Pause": self.pause, "Step": self._owe_a_step}
        others: Any = {"Capture": self._capture, "Restore": self._restore, "Timeline": self._scrub}
        self._panel = Panel(self.server.gui, buttons | others, self._later)
        try:
            self.update()
            self._aim()
        except BaseException:
            server.stop(self.server)
            raise
        self._thread = threading.Thread(target=self._keep_drawing, daemon=True)
        self._thread.start()
        atexit.register(self.stop)
        _say(f"the viewer is at {self.url}" + ", and paused until you press Play" * self._paused)

    options: ViewerOptions

    def __repr__(self) -> str:
        return f"<Viewer at {self.url}{'' if self.is_alive() else ', stopped'}>"

    def is_alive(self) -> bool:
        return not self._stopped.is_set()

    def is_attached(self) -> bool:
        """Whether a browser shows the scene, or did so within the last three seconds."""
        if self.is_alive() and self.server.get_clients():
            self._attended = time.monotonic()  # type: ignore[assignment]
        return self.is_alive() and time.monotonic() < (self._attended or -np.inf) + _GRACE

    def wait_for_client(self, timeout: float | None = None) -> bool:
        """Wait until a browser opens the viewer, and tell whether one has, within `timeout` s."""
        if timeout is not None:
            require(plain_array(timeout, (), "timeout"), "timeout", sign="non-negative")
        end = time.monotonic() + (np.inf if timeout is None else timeout)
        while self.is_alive() and not self.is_attached() and time.monotonic() < end:
            self._stopped.wait(0.02)
        return self.is_attached()

    @property
    def is_paused(self) -> bool:
        return bool(self._paused)

    def play(self) -> None:
        self._paused = False

    def pause(self) -> None:
        """`scene.step()` then waits until someone presses Play or Step."""
        self._paused, self._owed = True, 0

    def set_camera_pose(self, pos: Any = None, lookat: Any = None) -> None:
        """In each open browser, and in those that open later."""
        given = {"position": ("pos", pos), "look_at": ("lookat", lookat)}
        values = {k: plain_array(x, (3,), what) for k, (what, x) in given.items() if x is not None}
        clients = self.server.get_clients().values()
        for camera in (self.server.initial_camera, *(client.camera for client in clients)):
            for name, value in values.items():
                setattr(camera, name, value)

    def stop(self) -> None:
        """Close the server. The scene goes on without a viewer."""
        if self.is_alive():
            self._stopped.set()
            atexit.unregister(self.stop)
            if self._thread is not threading.current_thread():
                self._thread.join()
            server.stop(self.server)

    def update(self) -> None:
        """Show the scene's current state now."""
        if not self.is_alive():
            raise SceneError("The viewer was stopped. Make a new scene with show_viewer=True.")
        with self._turn, self._brush:
            world, scenery = self._scene._world, self._scene.visualizer._scenery()
            if self._puppets is None or self._build is not world.uids:
                self._build: Any = world.uids
                self._timeline: History | Frames = History(self._scene)
                self._captured = None
                self._panel.list_entities(self._scene)
            self._shown = world.model, world.state
            self._draw(scenery)

    # What the buttons do.

    def _later(self, command: Callable[..., None], *arguments: Any) -> None:
        self._queue.append(functools.partial(command, *arguments))

    def _obey(self) -> None:
        while self._queue:
            self._queue.popleft()()

    def _follow(self) -> None:
        """Show what was set between steps."""
        world = self._scene._world
        if self._build is world.uids and world.state is not self._hidden:
            self._shown = world.model, world.state

    def _owe_a_step(self) -> None:
        self._paused, self._owed = True, self._owed + 1

    def _capture(self) -> None:
        world = self._scene._world
        self._captured = world.model, world.state, world.initial, self._timeline.cursor

    def _restore(self) -> None:
        """With nothing captured, it goes back to the initial state."""
        world = self._scene._world
        *values, cursor = self._captured or (world.model, world.initial, world.initial, 0)
        if isinstance(self._timeline, Frames):
            self._timeline.go(cursor)
        else:
            self._scene._jump(*values, None)
            self._timeline.note()
        self._shown = world.model, world.state

    def _scrub(self, index: float) -> None:
        self.pause()
        self._timeline.go(max(int(index), 0))
        self._shown = self._scene._world.model, self._scene._world.state

    # Stepping.

    def _wait_for_turn(self) -> None:
        had_company = False
        while self.is_alive():
            with self._turn:
                self._obey()
                self._follow()
            self._active = time.monotonic()
            if not self._paused or self._owed:
                self._owed = max(self._owed - 1, 0)
                return
            if self.is_attached():
                had_company = True
            elif had_company or self._attended:
                _say("the browser was closed while the viewer was paused, so the scene goes on")
                self._attended = None
                return self.play()
            self._stopped.wait(0.02)

    @contextlib.contextmanager
    def _stepping(self, noted: bool, shown: bool, live: bool = True) -> Iterator[None]:
        self._wait_for_turn()
        world = self._scene._world
        with self._turn:
            before, self._busy = world.state, True
            if live and isinstance(self._timeline, Frames):
                self._timeline = History(self._scene)
            if noted and self.is_alive() and self._build is world.uids:
                self._timeline.note()
            try:
                yield
            finally:
                self._active, self._busy = time.monotonic(), False
                if world.is_built and self.is_alive() and self._build is world.uids:
                    self._hidden = None if noted and shown else world.state
                    if noted:
                        self._timeline.note()
                    if noted and shown:
                        self._shown = world.model, world.state
        if noted and world.is_built and self.is_alive():
            passed = np.max(np.asarray(world.state.time) - np.asarray(before.time), initial=0)
            pace = self.options.realtime_factor or 1
            self._due = max(self._due, time.monotonic() - 0.1) + float(passed) / pace
            self._stopped.wait(max(self._due - time.monotonic(), 0))

    def _play(self, trajectory: Any, frames: range, callback: Callable[[int], Any] | None) -> None:
        """From the first of `frames`, or from where the slider has been put by then."""
        if getattr(self._timeline, "trajectory", None) is not trajectory:
            with self._turn:
                self._timeline, self._captured = Frames(trajectory), None
        timeline, at = self._timeline, None
        while frames and (at is None or timeline.cursor < frames[-1]):
            last = timeline.cursor
            with self._stepping(True, True, live=False):
                timeline.go(
                    frames[0] if at is None and timeline.cursor == last else timeline.cursor + 1
                )
                at = timeline.cursor
            if callback is not None:
                callback(at)

    # Drawing.

    def _aim(self) -> None:
        aim(self.server, self._puppets, [self._puppets.postures(*self._shown)])

    def _keep_drawing(self) -> None:
        while not self._stopped.wait(1 / self.options.refresh_rate):
            try:
                with jax.enable_x64(self._shown[1].time.dtype == np.float64):
                    self._refresh()
            except Exception as error:  # a picture that fails must not end the simulation
                if repr(error) != self._failure:
                    self._failure = repr(error)
                    message = f"The viewer cannot show the scene: {error!r}. The scene goes on."
                    warnings.showwarning(JaxsimWarning(message), JaxsimWarning, __file__, 0)

    def _refresh(self) -> None:
        scene, world = self._scene, self._scene._world
        if scene._stale or self._build is not world.uids:
            return
        if time.monotonic() > self._active + _IDLE and self._turn.acquire(blocking=False):
            try:
                self._obey()
                self._follow()
            finally:
                self._turn.release()
        if self.is_attached():
            with self._brush:
                self._draw(scene.visualizer._scenery())

    def _draw(self, scenery: Any) -> None:
        scene, (model, state) = self._scene, self._shown
        if self._puppets is None or self._puppets.scenery is not scenery:
            if self._puppets is not None:
                self._puppets.remove()
            self._puppets = Puppets(self.server, scenery, scene.envs_offset, state.n_envs)
            self._frustums.clear()
        now = (model, state, scene.visualizer._overlay(), self._puppets)
        if self._drawn is None or any(a is not b for a, b in zip(now, self._drawn)):
            with self.server.atomic():
                self._puppets.pose(*now[:3])
            self._drawn = now
        doing = "paused" if self._paused else "playing"
        if time.monotonic() > self._active + 2:
            doing += "; a step is compiling or running" if self._busy else "; nothing is stepping"
        failed = ", failed" * bool(np.any(state.status))
        status = f"{np.max(state.time):.3f} s, {doing}{failed}{', captured' * bool(self._captured)}"
        self._panel.show_progress(status, self._timeline.cursor, len(self._timeline))
        if time.monotonic() >= self._next_details:
            began = time.monotonic()
            self._panel.show_details(scene, state)
            self._show_cameras(model, state)
            self._next_details = time.monotonic() + max(_DETAILS, 2 * (time.monotonic() - began))

    def _show_cameras(self, model: Any, state: Any) -> None:
        from scipy.spatial.transform import Rotation  # it is slow to import

        env = int(self._puppets.envs[0])
        for k, camera in enumerate(self._scene.cameras):
            envs = [env] if state.n_envs and camera.env_idx is None else None
            if camera.GUI:
                image = camera._draw(Images(1, 0, 0, 0), envs_idx=envs, state=state).rgb
                self._panel.show_image(k, as_frame(image))
            if self._scene.options.vis.show_cameras:
                pose = np.array(camera.get_transform(envs, state=state)).reshape(4, 4) * (
                    1,
                    -1,
                    -1,
                    1,
                )
                if k not in self._frustums:
                    shape = np.radians(min(camera.fov, 150)), camera.res[0] / camera.res[1]
                    self._frustums[k] = self.server.scene.add_camera_frustum(
                        f"/scene/camera/{k}", *shape, scale=0.15, thickness=0.003
                    )
                offset = self._scene.envs_offset[env if camera.env_idx is None else camera.env_idx]
                self._frustums[k].position = pose[:3, 3] + offset
                self._frustums[k].wxyz = Rotation.from_matrix(pose[:3, :3]).as_quat(
                    scalar_first=True
                )
