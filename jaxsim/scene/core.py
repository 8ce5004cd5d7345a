"""Build, then step, or take the model and state and go on without it."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..build.carry_over import carry_over
from ..build.options import substeps, warn_of_imposed_flags
from ..build.overlap import without_overlap
from ..build.room import require_room
from ..build.scene import build_scene
from ..build.sensors import with_own_noise
from ..build.variants import having_variants, unvaried, varied_model, varied_start
from ..description import SceneDescription
from ..entities.access import Access
from ..entities.user_data import HasUserData, Owner, UserData
from ..errors import SceneError
from ..io.contents import Packer
from ..options import (
    DISPLAY_GROUPS,
    CouplerOptions,
    FEMOptions,
    MPMOptions,
    PBDOptions,
    ProfilingOptions,
    RigidOptions,
    SceneOptions,
    SFOptions,
    SimOptions,
    SPHOptions,
    ViewerOptions,
    VisOptions,
)
from ..recorders.kinds import Recording
from ..recorders.recorder import Recorder, Step, each
from ..render.visualizer import Visualizer
from ..renderers import Renderer
from ..sim import trees
from ..sim.check import check
from ..sim.model import Model
from ..sim.state import SimState
from ..sim.step import step
from ..sim.values import indices
from ..viewer.server import require_viser
from . import inputs
from .callbacks import Callback, Callbacks
from .drawing import SceneDrawing
from .fps import RateTracker
from .members import SceneMembers, digest
from .replay import Replay
from .sensing import SceneSensing
from .sights import SceneSights
from .solvers import HasSolvers, Simulator
from .tape import Gradients, Tape


class SceneCore(SceneSights, SceneSensing, SceneDrawing, HasSolvers, HasUserData):
    """The part of `Scene` that builds and steps."""

    def __init__(
        self,
        sim_options: SimOptions | None = None,
        rigid_options: RigidOptions | None = None,
        *,
        mpm_options: MPMOptions | None = None,
        fem_options: FEMOptions | None = None,
        pbd_options: PBDOptions | None = None,
        sph_options: SPHOptions | None = None,
        sf_options: SFOptions | None = None,
        coupler_options: CouplerOptions | None = None,
        profiling_options: ProfilingOptions | None = None,
        viewer_options: ViewerOptions | None = None,
        vis_options: VisOptions | None = None,
        renderer: Renderer | None = None,
        show_FPS: bool | None = None,
        show_viewer: bool = False,
        options: SceneOptions | None = None,
    ) -> None:
        if show_viewer:
            require_viser()
        if not isinstance(options, SceneOptions | None):
            raise SceneError(f"options= takes a SceneOptions, not {type(options).__name__}.")
        parts = {
            "sim": sim_options,
            "rigid": rigid_options,
            "mpm": mpm_options,
            "fem": fem_options,
            "pbd": pbd_options,
            "sph": sph_options,
            "smoke": sf_options,
            "coupler": coupler_options,
            "profiling": profiling_options,
            "viewer": viewer_options,
            "vis": vis_options,
            "renderer": renderer,
        }
        given = (options or SceneOptions()).replace(
            **{k: v for k, v in parts.items() if v is not None}
        )
        if show_FPS is not None:
            given = given.replace(profiling=given.profiling.replace(show_FPS=show_FPS))
        SceneMembers.__init__(self, given)
        self._as_built: Model | None = None
        self._callbacks = Callbacks(self._world)
        self._recorders: list[Recorder] = []
        self._replay: tuple[Replay, Model, SimState] | None = None  # and what it last left here
        self._packer, self._tape = Packer(), Tape()
        self._tracker = RateTracker(given.profiling.FPS_tracker_alpha)
        self.envs_offset = np.zeros((1, 3))
        self.sim = Simulator(self._world, self._entities)
        self._solvers = self.sim._solvers
        self.visualizer, self._show_viewer = Visualizer(self._world), bool(show_viewer)

    def __repr__(self) -> str:
        stage = f"built with n_envs={self.n_envs}" if self.is_built else "not built"
        return f"<Scene of {len(self._entities)} entities, {stage}>"

    def _user_data_place(self) -> tuple[dict[Owner, UserData], Owner]:
        return self._world.user_data, (None, None, None)

    # Building.

    def build(
        self,
        n_envs: int = 0,
        env_spacing: tuple[float, float] = (0.0, 0.0),
        n_envs_per_row: int | None = None,
        center_envs_at_origin: bool = True,
    ) -> tuple[Model, SimState]:
        """Make the model and the initial state. Building again restarts, and keeps parameters.

        Args:
            n_envs: The size of the batch. With 0, the state has no batch axis.
            env_spacing: The distance between environments in `envs_offset`. They never interact,
                and their states do not include it.
            n_envs_per_row: The width of that grid; by default it is square.
            center_envs_at_origin: Whether that grid is centred.
        """
        self._world.require_alive()
        n_envs = inputs.count(0 if n_envs is None else n_envs, "n_envs", 0)
        offsets = inputs.grid(n_envs, env_spacing, n_envs_per_row, center_envs_at_origin)
        for camera in self.cameras:
            if (camera.env_idx or 0) >= max(n_envs, 1):
                raise SceneError(
                    f"A camera has env_idx={camera.env_idx}, but n_envs is {n_envs}. Raise that."
                )
        result = self._build(n_envs, keep_state=False)
        self.envs_offset = offsets
        self._open_viewer()
        each([r for r in self._recorders if isinstance(r, Recording)], Recording.begin)
        return result

    def rebuild(self) -> tuple[Model, SimState]:
        """Build again after adding or removing entities. The rest keep state and parameters."""
        result = self._build(self._world.state.n_envs or 0, keep_state=True)
        self._open_viewer()
        return result

    def _open_viewer(self) -> None:
        if self.viewer is not None and self.viewer.is_alive():
            self.viewer.update()
        elif self.viewer is None and self._show_viewer:
            from ..viewer.viewer import Viewer

            self.visualizer.viewer = Viewer(self)

    def _build(self, n_envs: int, keep_state: bool) -> tuple[Model, SimState]:
        world = self._world
        if any(isinstance(r, Recording) and r.has_begun for r in self._recorders):
            raise SceneError(
                "A trajectory holds one build of a scene, and one is being recorded. Stop it, "
                "build, then record to another file."
            )
        require_room(self.desc, n_envs)
        warn_of_imposed_flags(self._given, self.desc.entities)
        varies = bool(n_envs and having_variants(self.desc.entities))
        as_built, state = build_scene(self.desc, overlapping=keep_state or varies)
        model = as_built
        fresh = entities = self.desc.entities
        if n_envs:
            state = varied_start(
                as_built, with_own_noise(trees.broadcast(state, n_envs)), entities, n_envs
            )
        initial = state
        kept = [member.name for member in self._members if member.uid in world.uids]
        if world.is_built:
            old = world.model
            if n_envs == self.n_envs:
                fresh = tuple(entity for entity in entities if entity.name not in kept)
            elif self._as_built is not None:
                old = unvaried(old, self._as_built, [e for e in entities if e.name in kept])
            model = carry_over(old, self._as_built, as_built, kept, n_envs)
        model = varied_model(model, fresh, n_envs)
        if keep_state:
            state, initial = (
                carry_over(s, None, state, kept, n_envs) for s in (world.state, world.initial)
            )
            state = without_overlap(self.desc, model, state, kept)
            initial = without_overlap(self.desc, model, initial, kept, warn=False)
        elif varies:
            state = initial = without_overlap(self.desc, model, state)
        world.start(model if keep_state else as_built, state, initial, self._uids)
        world.set_model(model)
        self._as_built, self._stale = as_built, False
        self._tape.clear()
        self._tracker = RateTracker(self._options.profiling.FPS_tracker_alpha)
        return world.model, world.state

    def destroy(self) -> None:
        """Stop recording, and let go of everything. Models and states that you hold stay valid."""
        each(self._recorders, Recorder.stop)
        if self.viewer is not None:
            self.viewer.stop()
        self.visualizer = Visualizer(self._world)
        self._world.destroy()
        self._tape.clear()
        self._sensors.clear()
        self._entities.clear()
        self._fields.clear()
        self._callbacks, self._packer = Callbacks(self._world), Packer()
        self._as_built, self._stale, self._replay, self._recipe = None, False, None, None

    # Stepping.

    def register_pre_step_callback(self, callback: Callback) -> None:
        """Call `callback()` before each step. If any returns True, the step is skipped."""
        self._callbacks.add(callback)

    def remove_pre_step_callback(self, callback: Callback) -> None:
        self._callbacks.remove(callback)

    def _require_fresh(self) -> None:
        if self._stale:
            raise SceneError(
                "Entities, force fields or sensors were added or removed. Call scene.rebuild()."
            )

    def _followed(self) -> Replay | None:
        """The recording that is being repeated, unless it is over or the user has taken over."""
        if self._replay is None:
            return None
        replay, model, state = self._replay
        untouched = model is self._world.model and state is self._world.state
        return replay if untouched and not replay.has_ended else None

    def step(self, *, update_visualizer: bool = True, refresh_visualizer: bool = True) -> None:
        """Advance by `dt`, and raise `SimulationError` if an environment has failed.

        While a viewer is paused, it waits.

        Args:
            update_visualizer: Whether a viewer takes note of this step: for its timeline, its pace
                and its picture.
            refresh_visualizer: Whether the viewer's picture may show this step.
        """
        self._world.state  # noqa: B018 (raises before any callback runs, if the scene is not built)
        if (viewer := self.visualizer.viewer) is None:
            return self._step()
        with viewer._stepping(update_visualizer, refresh_visualizer):
            self._step()

    def _step(self) -> None:
        if self._callbacks.veto():
            return
        self._require_fresh()
        world, replay = self._world, self._followed()
        model, before, initial = world.model, world.state, world.initial
        if replay:
            model, before, initial = replay.before_step(model, before, initial)
        state = step(model, before)
        world.put(model, state, initial)
        self._replay = (replay, model, state) if replay else None
        if replay:
            replay.after_step()
        if self._options.sim.requires_grad:
            self._tape.note(model, before, state)
        for camera in self.visualizer.cameras:
            camera._stepped(before, state)
        if self._recorders:
            taken = Step(model, initial, before, state, float(np.max(self.dt)))
            each(self._recorders, lambda recorder: recorder.observe(taken))
        if self._options.sim.check_status:
            check(state)
        if self.show_FPS and (line := self._tracker.tick(self.n_envs)):
            print(line, flush=True)

    def backward(self, loss_fn: Callable[[Model, SimState], Any]) -> Gradients:
        """`loss_fn(model, state)` now, and its gradients through the steps since the last reset.

        It needs `SimOptions(requires_grad=True)`, and changes nothing. What setters were given
        between steps counts as constant, so a feedback law in the loop is not differentiated.
        """
        if not self._options.sim.requires_grad:
            raise SceneError(
                "The scene remembers no steps. Give it SimOptions(requires_grad=True)."
            )
        self._require_fresh()
        tools = {entity.name for entity in self._entities if entity.desc.is_tool}
        return self._tape.backward(loss_fn, self._world.model, self._world.state, tools)

    # State.

    def get_state(self) -> SimState:
        """The current state itself. It is immutable, so nothing is copied."""
        return self._world.state

    capture_state = get_state

    def restore_state(self, state: SimState) -> None:
        """Make `state` current, its time included."""
        if not self._world.take_back(state):
            self._world.set_state(inputs.checked_state(state, self._world.state))
        self._tape.clear()

    def reset(self, state: SimState | None = None, envs_idx: Any = None) -> None:
        """Put all environments, or some, in the initial state. A given `state` becomes that."""
        current = self._world.state
        initial = self._world.initial if state is None else inputs.checked_state(state, current)
        if envs_idx is None:
            self._world.set_state(initial, initial)
            self._tape.clear()
            return
        if current.n_envs is None:
            raise SceneError("envs_idx needs a batch. Build with n_envs=, or leave envs_idx out.")
        mask = (
            jnp.zeros(current.n_envs, bool)
            .at[indices(envs_idx, current.n_envs, "envs_idx")]
            .set(True)
        )
        self._world.set_state(trees.reset(current, initial, mask), initial)

    def _jump(
        self, model: Model, state: SimState, initial: SimState, replay: Replay | None
    ) -> None:
        """Take these exactly as they are, with no output recomputed."""
        inputs.checked_state(state, self._world.state)
        self._world.put(model, state, initial)
        self._tape.clear()
        self._replay = (replay, model, state) if replay else None

    def get_time(self, envs_idx: Any = None) -> Array:
        """Simulated seconds, for each environment."""
        access = Access(self._world, "", envs_idx, None, None)
        return access.select(access.state.time)

    @property
    def model(self) -> Model:
        """The current model. Assign a changed copy to use that."""
        return self._world.model

    @model.setter
    def model(self, model: Model) -> None:
        self._world.set_model(inputs.checked_model(model, self._world.model, self._world.state))

    # Settings.

    @property
    def options(self) -> SceneOptions:
        """The options in force: those given, then those of MJCF files, then the defaults."""
        return self._options

    @property
    def desc(self) -> SceneDescription:
        kinds = ("entities", "force_fields", "sensors")
        members = {kind: [member.desc for member in getattr(self, kind)] for kind in kinds}
        return SceneDescription(options=self._options, **members)

    @property
    def uid(self) -> str:
        """The same for scenes that were put together in the same way."""
        given = [
            (group, name, getattr(own, name))
            for group, own in self._given
            for name in own.model_fields_set
            if group not in DISPLAY_GROUPS
        ]
        return digest(sorted(given), *(member.uid for member in self._members))

    @property
    def n_envs(self) -> int:
        """The size of the batch, or 0 if there is no batch axis."""
        return (self._world.state.n_envs or 0) if self.is_built else 0

    @property
    def dt(self) -> Any:
        """Seconds in a step; an array if the model has one for each environment."""
        dt = self._options.sim.dt
        if not self.is_built:
            return dt
        current = np.asarray(self.model.dt)
        return (
            current if current.ndim else dt if current == current.dtype.type(dt) else float(current)
        )

    @property
    def substeps(self) -> int:
        """The most substeps that any solver takes in a step. A count is chosen at build."""
        counts = [substeps(self._options, solver.name) or 1 for solver in self.active_solvers]
        counts += [count for _, count in self.model.substeps] if self.is_built else []
        return max(counts, default=self._options.sim.substeps or 1)

    @property
    def requires_grad(self) -> bool:
        return self._options.sim.requires_grad

    @property
    def show_FPS(self) -> bool:
        return self._options.profiling.show_FPS
