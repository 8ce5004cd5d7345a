"""The options of a scene."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, InstanceOf, model_validator

from . import renderers
from .validation import (
    Color,
    Count,
    Direction,
    Finite,
    Frozen,
    Indices,
    NonNegative,
    Positive,
    Switches,
    Vector,
)

__all__ = [
    "CouplerOptions",
    "FEMOptions",
    "MPMOptions",
    "PBDOptions",
    "ProfilingOptions",
    "RigidOptions",
    "SFOptions",
    "SPHOptions",
    "SceneOptions",
    "SimOptions",
    "ViewerOptions",
    "VisOptions",
]

_AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
_Capitals = BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value)


class SimOptions(Frozen):
    """What all solvers share. An MJCF file supplies `dt` and `gravity` if they are left unset.

    Attributes:
        dt: The time that one step advances, in seconds.
        substeps: Into how many parts each solver splits a step. None lets each choose a stable
            count; the rigid solver takes one.
        stiffness_headroom: How many times stiffer or more viscous a material may be made after the
            build, before a chosen count of substeps is too few.
        gravity: In m/s^2.
        requires_grad: Whether the scene remembers its steps since the last reset, for
            `scene.backward`. `jax.grad` works either way, on the same physics.
        check_status: Whether `Scene.step` raises `SimulationError` when an environment fails.
    """

    dt: Positive = 0.01
    substeps: Count | None = None
    stiffness_headroom: Annotated[Finite, Field(ge=1)] = 4.0
    gravity: Vector = (0.0, 0.0, -9.81)
    requires_grad: bool = False
    check_status: bool = True


class RigidOptions(Frozen):
    """The rigid solver. An MJCF file supplies the physical options that are left unset.

    Attributes:
        dt: The solver's own time step, which must divide `SimOptions.dt`. Inherited if unset.
        substeps: The same choice as a count. Inherited if unset.
        gravity: Inherited if unset.
        integrator: "euler" is implicit in joint damping; "implicitfast" also in actuators, tendons,
            drag and the spin of lone free bodies; "implicit" also in Coriolis forces. "symplectic"
            and "rk4" are explicit.
        contact_model: "coulomb" sticks and bounces. "mujoco" is soft, and is the default in a
            scene with an MJCF entity.
        contact_stiffness: For "coulomb", a contact's stiffness over its bodies' mass / dt^2.
        friction_passes: For "coulomb", how many times a step solves with friction bounded by the
            normal forces that it last found.
        cone: For "mujoco", the shape of the friction cone.
        impratio: For "mujoco", how much stiffer friction is than the normal force.
        friction_mixing: How the frictions of two shapes combine.
        softness_mixing: For "mujoco", how the `solref` and `solimp` of two shapes combine.
        noslip_iterations: For "mujoco", passes of a second solve that stops friction's creep.
        safe_softness: Whether a soft constraint's time constant is raised to two steps.
        fluid_density: Of the medium that all links move in, in kg/m^3. It drags, and does not buoy.
        fluid_viscosity: Of that medium, in Pa s.
        wind: The velocity of that medium.
        max_dynamic_constraints: How many welds `add_weld_constraint` can hold at once.
        enable_collision: Whether anything collides.
        enable_self_collision: Whether links of one kinematic tree collide with each other.
        enable_neutral_collision: Whether a URDF's links collide even if they overlap by design.
        enable_joint_limit: Whether the limits of joints and tendons act.
        max_contacts: The size of each environment's contact buffer. None chooses one at build.
        max_collision_pairs: How many nearby pairs each collider looks at in a step. A triangle of
            terrain under a shape counts as one. None chooses at build.
        gradient_reach: Lets gradients feel contact across gaps up to this wide, in metres. The
            motion is unchanged, and the gradients are biased. None leaves them exact.
        iterations: A budget of Newton iterations for each solve, after which the solver goes on
            with what it has. None solves to the tolerance, and reports a failure to do so.
        tolerance: The unbalanced force at which a solve stops, relative to the forces in play.
            None is 1e-5 in float32 and 1e-12 in float64.
    """

    dt: Positive | None = None
    substeps: Count | None = None
    gravity: Vector | None = None
    integrator: Annotated[
        Literal["symplectic", "euler", "implicitfast", "implicit", "rk4"], _AnyCase
    ] = "implicitfast"
    contact_model: Literal["mujoco", "coulomb"] = "coulomb"
    contact_stiffness: Positive = 250.0
    friction_passes: Annotated[Count, Field(ge=2)] = 3
    cone: Annotated[Literal["pyramidal", "elliptic"], _AnyCase] = "pyramidal"
    impratio: Positive = 1.0
    friction_mixing: Literal["max", "geometric", "min"] = "max"
    softness_mixing: Literal["average", "series"] = "average"
    noslip_iterations: Annotated[int, Field(ge=0)] = 0
    safe_softness: bool = True
    fluid_density: NonNegative = 0.0
    fluid_viscosity: NonNegative = 0.0
    wind: Vector = (0.0, 0.0, 0.0)
    max_dynamic_constraints: Annotated[int, Field(ge=0)] = 0
    enable_collision: bool = True
    enable_self_collision: bool = True
    enable_neutral_collision: bool = False
    enable_joint_limit: bool = True
    max_contacts: Count | None = None
    max_collision_pairs: Count | None = None
    gradient_reach: Positive | None = None
    iterations: Count | None = None
    tolerance: Positive | None = None


class _Bounded(Frozen):
    dt: Positive | None = None
    substeps: Count | None = None
    gravity: Vector | None = None
    lower_bound: Vector | None = None
    upper_bound: Vector | None = None

    @property
    def bounds(self) -> Any:
        return None if self.lower_bound is None else (self.lower_bound, self.upper_bound)

    @property
    def _walled(self) -> tuple[bool, ...]:
        """Whether each axis has walls."""
        return (self.bounds is not None,) * 3

    @model_validator(mode="after")
    def _enclose_something(self) -> Self:
        if (self.lower_bound is None) != (self.upper_bound is None):
            raise ValueError("give both lower_bound and upper_bound, or neither")
        if self.bounds and any(low >= high for low, high in zip(*self.bounds)):
            raise ValueError(
                f"lower_bound {self.lower_bound} must be below upper_bound {self.upper_bound}"
            )
        return self


class MPMOptions(_Bounded):
    """The MPM solver. `dt`, `substeps` and `gravity` are as in `RigidOptions`.

    Attributes:
        lower_bound: One corner of the domain, which has a wall on each side.
        upper_bound: The opposite corner.
        grid_density: Cells in a metre.
        particle_size: The spacing of particles, in metres. None is half a cell.
    """

    FINENESS: ClassVar[str] = "particle_size"

    lower_bound: Vector = (-1.0, -1.0, 0.0)
    upper_bound: Vector = (1.0, 1.0, 1.0)
    grid_density: Positive = 64.0
    particle_size: Positive | None = None

    @property
    def spacing(self) -> float:
        return self.particle_size or 0.5 / self.grid_density

    @model_validator(mode="after")
    def _particles_fill_cells(self) -> Self:
        if (self.particle_size or 0) * self.grid_density > 1 + 1e-9:
            raise ValueError(
                f"particle_size={self.particle_size:g} is over a cell, {1 / self.grid_density:g}, "
                "so material would fall apart. Lower it, or grid_density"
            )
        return self


class FEMOptions(_Bounded):
    """The FEM solver. `dt`, `substeps` and `gravity` are as in `RigidOptions`.

    Attributes:
        lower_bound: One corner of a box of walls. By default there is none.
        upper_bound: The opposite corner.
        integrator: "explicit" keeps energy and momentum, in many short substeps. "implicit" is
            stable at any step, and damps what it cannot resolve. None chooses "implicit" if the
            other would need over 300 substeps, and more than were asked for.
        iterations: A budget of Newton iterations for each implicit solve. None solves to the
            tolerance, and reports a failure to do so.
        tolerance: The change of velocity at which that solve stops, relative to the fastest vertex.
            None is 1e-5 in float32 and 1e-11 in float64.
    """

    integrator: Annotated[Literal["explicit", "implicit"], _AnyCase] | None = None
    iterations: Count | None = None
    tolerance: Positive | None = None

    @model_validator(mode="after")
    def _solve_has_a_use(self) -> Self:
        if (self.iterations or self.tolerance) and self.integrator != "implicit":
            raise ValueError('iterations= and tolerance= need integrator="implicit"')
        return self


class _OfParticles(_Bounded):
    FINENESS: ClassVar[str] = "particle_size"

    particle_size: Positive = 0.02
    max_speed: Positive | None = None
    max_neighbors: Count | None = None

    @property
    def spacing(self) -> float:
        return self.particle_size


class PBDOptions(_OfParticles):
    """The PBD solver. `dt`, `substeps` and `gravity` are as in `RigidOptions`.

    Attributes:
        lower_bound: One corner of a box of walls. By default there is none.
        upper_bound: The opposite corner.
        particle_size: The spacing of liquid and of loose particles, in metres.
        max_speed: The speed in m/s for which substeps are counted. None is that of a fall from the
            highest particle to the floor, or of a metre for an emitter, and at least 1.
        max_neighbors: The size of each particle's neighbour list. None chooses one at build.
    """


class SPHOptions(_OfParticles):
    """The SPH solver. `dt`, `substeps` and `gravity` are as in `RigidOptions`.

    Attributes:
        lower_bound: One corner of the domain. Its size costs nothing.
        upper_bound: The opposite corner.
        particle_size: The spacing of particles, in metres.
        pressure_solver: "WCSPH" takes many cheap substeps, and lets density vary by 1%. "DFSPH"
            takes fewer, with a solve in each, and holds it to 0.1%. An impact exceeds both.
        boundary: Whether liquid slides along walls and planes, or sticks to them.
        periodic: For each axis, whether it wraps round in place of having walls.
        max_speed: As in `PBDOptions`. Liquid that goes faster is compressed more.
        max_neighbors: As in `PBDOptions`.
        iterations: A budget for each DFSPH solve. None solves to the tolerance, and reports a
            failure to do so.
        tolerance: The error in density, as a share, at which that solve stops. None is 1e-4 in
            float32 and 1e-13 in float64.
    """

    lower_bound: Vector = (-100.0, -100.0, 0.0)
    upper_bound: Vector = (100.0, 100.0, 100.0)
    pressure_solver: Annotated[Literal["WCSPH", "DFSPH"], _Capitals] = "WCSPH"
    boundary: Literal["free_slip", "no_slip"] = "free_slip"
    periodic: Switches = (False, False, False)
    iterations: Count | None = None
    tolerance: Positive | None = None

    @property
    def _walled(self) -> tuple[bool, ...]:
        return tuple(not wraps for wraps in self.periodic)

    @model_validator(mode="after")
    def _solve_has_a_use(self) -> Self:
        if (self.iterations or self.tolerance) and self.pressure_solver != "DFSPH":
            raise ValueError('iterations= and tolerance= need pressure_solver="DFSPH"')
        return self


class SFOptions(_Bounded):
    """The smoke solver. `dt`, `substeps` and `gravity` are as in `RigidOptions`.

    Attributes:
        lower_bound: One corner of the closed box of air.
        upper_bound: The opposite corner.
        res: How many cells span its longest side.
        vorticity: The strength of vorticity confinement, which livens up small swirls. Try 2.
        tolerance: The share of the divergence that a pressure solve may leave. None is 1e-5 in
            float32 and 1e-11 in float64.
    """

    FINENESS: ClassVar[str] = "res"

    lower_bound: Vector = (-0.5, -0.5, 0.0)
    upper_bound: Vector = (0.5, 0.5, 1.0)
    res: Count = 32
    vorticity: NonNegative = 0.0
    tolerance: Annotated[Positive, Field(lt=1)] | None = None

    @property
    def _sides(self) -> list[float]:
        return [high - low for low, high in zip(*self.bounds)]

    @property
    def shape(self) -> tuple[int, ...]:
        """The count of cells along each axis."""
        return tuple(max(1, round(self.res * side / max(self._sides))) for side in self._sides)

    @property
    def spacing(self) -> float:
        """Of the points at which a morph is sampled."""
        return min(side / n for side, n in zip(self._sides, self.shape)) / 2


class CouplerOptions(Frozen):
    """Which solvers touch each other. Each switch is named for its pair.

    Those of `rigid` cover planes and tools too, and `fem_fem` a body with itself. Liquid and grains
    of PBD meet each other whatever `pbd_pbd` is.

    Attributes:
        attachments: Whether particles and vertices can be attached to links. None allows it in a
            solver that can touch a rigid shape other than a plane.
        max_pairs: The size of each list of what is near enough to touch. None chooses at build.
    """

    rigid_mpm: bool = True
    rigid_fem: bool = True
    rigid_pbd: bool = True
    rigid_sph: bool = True
    rigid_smoke: bool = True
    fem_mpm: bool = True
    fem_fem: bool = True
    fem_pbd: bool = True
    fem_sph: bool = True
    mpm_pbd: bool = True
    mpm_sph: bool = True
    pbd_pbd: bool = True
    pbd_sph: bool = True
    attachments: bool | None = None
    max_pairs: Count | None = None

    def joins(self, a: str, b: str) -> bool:
        """Whether two solvers touch, by their names in either order."""
        return bool(getattr(self, f"{a}_{b}", False) or getattr(self, f"{b}_{a}", False))


class ProfilingOptions(Frozen):
    """What `Scene.step` prints.

    Attributes:
        show_FPS: Print steps per second, at most once a second.
        FPS_tracker_alpha: The weight of the past in that rate, at each print.
    """

    show_FPS: bool = False
    FPS_tracker_alpha: Annotated[float, Field(ge=0, lt=1)] = 0.95


class ViewerOptions(Frozen):
    """The viewer's server, its first view, and its pace.

    Attributes:
        host: The address to serve on. Anyone who reaches it can see and pause the scene.
        port: If it is busy, the next free one is taken, with a warning. 0 takes any.
        paused: Whether the first `step` waits until someone presses Play or Step.
        realtime_factor: The most simulated seconds in each real one; `inf` for no limit. None is 1
            with a viewer, and no limit without.
        refresh_rate: The most updates of the browser in a second.
        history_length: How many states the timeline keeps. It keeps fewer if they fill 256 MB.
        camera_pos: With `camera_lookat`, None frames the entities.
        camera_fov: Vertical, in degrees.
    """

    host: Annotated[str, Field(min_length=1)] = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8080
    paused: bool = False
    realtime_factor: Annotated[float, Field(gt=0)] | None = None
    refresh_rate: Positive = 30.0
    history_length: Count = 5000
    camera_pos: Vector | None = None
    camera_lookat: Vector | None = None
    camera_up: Direction = (0.0, 0.0, 1.0)
    camera_fov: Annotated[float, Field(gt=0, lt=180)] = 40.0


class VisOptions(Frozen):
    """What cameras and the viewer draw.

    Attributes:
        background_color: None is a pale sky.
        ambient_light: The light that comes from all round.
        shadow: Whether any light casts shadows.
        segmentation_level: What has a number of its own in a segmentation image.
        particle_size_scale: Of the balls that stand for particles.
        contact_force_scale: Metres of arrow for a newton. None gives an entity's weight 0.15 m.
        smoke_opacity: The optical depth across the smoke's box, were it full at density 1.
        show_world_frame: Axes at the origin, in the viewer and in debug cameras.
        show_link_frame: The same on every link.
        show_cameras: In the viewer, the outline of what each camera sees.
        rendered_envs_idx: The environments that the viewer shows. None is the first 64.
    """

    background_color: Color | None = None
    ambient_light: Color = (0.36, 0.38, 0.42)
    shadow: bool = True
    segmentation_level: Literal["entity", "link", "geom"] = "link"
    particle_size_scale: Positive = 1.0
    contact_force_scale: Positive | None = None
    smoke_opacity: Positive = 40.0
    show_world_frame: bool = False
    world_frame_size: Positive = 1.0
    show_link_frame: bool = False
    link_frame_size: Positive = 0.2
    show_cameras: bool = False
    rendered_envs_idx: Annotated[Indices, Field(min_length=1)] | None = None


DISPLAY_GROUPS = ("profiling", "viewer", "vis", "renderer")
"""The groups of `SceneOptions` that leave the physics alone, so that a loader may replace them."""


class SceneOptions(Frozen):
    """Every option of a scene. Solver options read what they leave unset from `sim`."""

    sim: SimOptions = SimOptions()
    rigid: RigidOptions = RigidOptions()
    mpm: MPMOptions = MPMOptions()
    fem: FEMOptions = FEMOptions()
    pbd: PBDOptions = PBDOptions()
    sph: SPHOptions = SPHOptions()
    smoke: SFOptions = SFOptions()
    coupler: CouplerOptions = CouplerOptions()
    profiling: ProfilingOptions = ProfilingOptions()
    viewer: ViewerOptions = ViewerOptions()
    vis: VisOptions = VisOptions()
    renderer: InstanceOf[renderers.Renderer] = renderers.Default()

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
                self.__dict__[name] = own._with_defaults(gravity=sim.gravity, **inherited)
