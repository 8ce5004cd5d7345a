"""The options of a scene."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field

from .validation import Count, Frozen, Positive, Vector

__all__ = ["ProfilingOptions", "RigidOptions", "SceneOptions", "SimOptions", "ViewerOptions"]

_AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


class SimOptions(Frozen):
    """What all solvers share. An MJCF file supplies `dt` and `gravity` if they are left unset.

    Attributes:
        dt: The time that one step advances, in seconds.
        substeps: Into how many parts each solver splits a step. None lets each choose; the rigid
            solver takes one.
        gravity: In m/s^2.
        requires_grad: Marks a scene as meant for gradients, as `scene.requires_grad`. `jax.grad`
            works either way, on the same physics.
        check_status: Whether `Scene.step` raises `SimulationError` when an environment fails.
    """

    dt: Positive = 0.01
    substeps: Count | None = None
    gravity: Vector = (0.0, 0.0, -9.81)
    requires_grad: bool = False
    check_status: bool = True


class RigidOptions(Frozen):
    """The rigid solver. An MJCF file supplies the physical options that are left unset.

    Attributes:
        dt: The solver's own time step, which must divide `SimOptions.dt`. Inherited if unset.
        substeps: The same choice as a count. Inherited if unset.
        gravity: Inherited if unset.
        integrator: "euler" is implicit in joint damping; "implicitfast" also in actuators and the
            spin of lone free bodies; "implicit" also in Coriolis forces; "rk4" is explicit.
        contact_model: The contact law. Only "mujoco" is available.
        cone: The shape of the friction cone.
        impratio: How much stiffer friction is than the normal force.
        friction_mixing: How the frictions of two shapes combine.
        softness_mixing: How the `solref` and `solimp` of two shapes combine.
        enable_collision: Whether anything collides.
        enable_self_collision: Whether links of one kinematic tree collide with each other.
        enable_joint_limit: Whether joint limits act.
        max_contacts: The size of each environment's contact buffer. None chooses one at build.
        iterations: A budget of Newton iterations for each solve, after which the solver goes on
            with what it has. None solves to the tolerance, and reports a failure to do so.
        tolerance: The unbalanced force at which a solve stops, relative to the forces in play.
            None is 1e-5 in float32 and 1e-12 in float64.
    """

    dt: Positive | None = None
    substeps: Count | None = None
    gravity: Vector | None = None
    integrator: Annotated[Literal["euler", "implicitfast", "implicit", "rk4"], _AnyCase] = (
        "implicitfast"
    )
    contact_model: Literal["mujoco", "coulomb"] = "mujoco"
    cone: Annotated[Literal["pyramidal", "elliptic"], _AnyCase] = "pyramidal"
    impratio: Positive = 1.0
    friction_mixing: Literal["max", "geometric", "min"] = "max"
    softness_mixing: Literal["average", "series"] = "average"
    enable_collision: bool = True
    enable_self_collision: bool = True
    enable_joint_limit: bool = True
    max_contacts: Count | None = None
    iterations: Count | None = None
    tolerance: Positive | None = None


class ProfilingOptions(Frozen):
    """What `Scene.step` prints.

    Attributes:
        show_FPS: Print steps per second, at most once a second.
        FPS_tracker_alpha: The weight of the past in that rate, at each print.
    """

    show_FPS: bool = False
    FPS_tracker_alpha: Annotated[float, Field(ge=0, lt=1)] = 0.95


class ViewerOptions(Frozen):
    """How a scene is shown.

    Attributes:
        realtime_factor: Simulated seconds that `Trajectory.play` shows in each real one. None is
            as fast as possible.
    """

    realtime_factor: Positive | None = None


DISPLAY_GROUPS = ("profiling", "viewer")
"""The groups of `SceneOptions` that leave the physics alone, so that a loader may replace them."""


class SceneOptions(Frozen):
    """Every option of a scene. Solver options read what they leave unset from `sim`."""

    sim: SimOptions = SimOptions()
    rigid: RigidOptions = RigidOptions()
    profiling: ProfilingOptions = ProfilingOptions()
    viewer: ViewerOptions = ViewerOptions()

    def replace(self, **changes: Any) -> Self:
        """A copy with some groups changed. The others inherit from the new `sim`."""
        return type(self)(**{**dict(self), **changes})

    def model_post_init(self, context: Any) -> None:
        sim = self.sim
        for name, own in list(self):
            if name != "sim" and "substeps" in type(own).model_fields:
                given = own.model_fields_set
                substeps = own.substeps if "substeps" in given else sim.substeps
                if "dt" in given and substeps is None:
                    substeps = max(1, round(sim.dt / own.dt))
                inherited = {"dt": sim.dt / (substeps or 1), "substeps": substeps}
                self.__dict__[name] = own.with_defaults(gravity=sim.gravity, **inherited)
