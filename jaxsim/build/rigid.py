"""The rigid solver's model and state, from the descriptions of its entities."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .. import description
from ..assets.rotations import multiply, to_matrix
from ..description import EntityDescription, RigidBodies
from ..errors import AssetError, SceneError
from ..options import RigidOptions
from ..solvers.geometry.pairs import COLLIDERS
from ..solvers.geometry.shapes import ShapeType
from ..solvers.rigid import model as rigid
from ..solvers.rigid.state import RigidSolverState
from ..solvers.rigid.topology import JointType, Topology
from .collision_pairs import find_pairs
from .options import substeps

DEFAULT_KP, DEFAULT_KV = 100.0, 10.0


def row_counts(entity: EntityDescription) -> dict[str, int]:
    """How many rows of each kind the entity takes in the solver's arrays."""
    body, topology = entity.body, entity.body.topology
    kinds = ("links", "joints", "geoms", "actuators", "couplings")
    return {
        "dofs": topology.n_dofs,
        "qs": topology.n_qs,
        **{kind: len(getattr(body, kind)) for kind in kinds},
        "mounts": len(topology.mounted_links),
    }


def _merged(bodies: Sequence[RigidBodies]) -> RigidBodies:
    """All entities as one, with indices that count across them."""
    parts: dict[str, list[Any]] = {
        k: [] for k in ("links", "joints", "geoms", "actuators", "couplings")
    }
    for body in bodies:
        link, joint = len(parts["links"]), len(parts["joints"])
        for kind, shifts in (
            ("links", {"parent": link}),
            ("joints", {"link": link}),
            ("geoms", {"link": link}),
            ("actuators", {"joint": joint}),
            ("couplings", {"follower": joint, "leader": joint}),
        ):
            for item in getattr(body, kind):
                moved = {k: i + by for k, by in shifts.items() if (i := getattr(item, k)) >= 0}
                parts[kind].append(item.model_copy(update=moved))
    return RigidBodies(**parts)


def _qpos(bodies: Sequence[RigidBodies], scalar: str) -> Any:
    """Hinges and slides at their field `scalar`, and free links where the morph puts them."""
    values: list[float] = []
    for body in bodies:
        for joint in body.joints:
            link = body.links[joint.link]
            if joint.type == JointType.FREE:
                values += [
                    *(body.pos + to_matrix(body.quat) @ link.pos),
                    *multiply(body.quat, link.quat),
                ]
            else:
                values += (
                    description.IDENTITY
                    if joint.type == JointType.BALL
                    else [getattr(joint, scalar)]
                )
    return np.array(values, float)


def _column(items: Iterable[Any], field: str, *shape: int) -> Any:
    return np.array([getattr(item, field) for item in items], float).reshape(-1, *shape)


def _softness(items: Iterable[Any], field: str = "softness") -> rigid.Softness:
    rows = [getattr(item, field) for item in items]
    return rigid.Softness(_column(rows, "solref", 2), _column(rows, "solimp", 5))


def _dofs(joints: Sequence[description.Joint], topology: Topology) -> rigid.Dofs:
    rows = [joints[j] for j in topology.dof_joint]
    driven: Any = (topology.dof_type != JointType.FREE).astype(float)
    scalars = ("armature", "damping", "stiffness", "frictionloss", "limit_margin")
    return rigid.Dofs(
        friction_softness=_softness(rows, "friction_softness"),
        limit_softness=_softness(rows, "limit_softness"),
        kp=DEFAULT_KP * driven,
        kv=DEFAULT_KV * driven,
        **{name: _column(rows, name) for name in scalars},
        **{
            name: _column(rows, name, 2)
            for name in ("limit", "force_range", "actuator_force_range")
        },
    )


def _geoms(geoms: Sequence[description.Geom]) -> tuple[rigid.Geoms, tuple[rigid.GeomSpec, ...]]:
    hulls, specs = [], []
    for g in geoms:
        if g.hull is not None and g.collides:
            hulls.append(g.hull.vertices.array)
        hull = len(hulls) - 1 if g.hull is not None and g.collides else -1
        specs.append(
            rigid.GeomSpec(g.type, g.link, hull, g.frictional, g.priority, g.borrows_friction)
        )
    most = max(map(len, hulls), default=0)
    padded: Any = np.array([np.resize(hull, (most, 3)) for hull in hulls], float)
    arrays = rigid.Geoms(
        pos=_column(geoms, "pos", 3),
        quat=_column(geoms, "quat", 4),
        size=_column(geoms, "size", 3),
        friction=_column(geoms, "friction"),
        margin=_column(geoms, "margin"),
        softness=_softness(geoms),
        hulls=padded.reshape(len(hulls), most, 3),
    )
    return arrays, tuple(specs)


def _structure(
    entities: Sequence[EntityDescription],
    whole: RigidBodies,
    geoms: tuple[rigid.GeomSpec, ...],
    options: RigidOptions,
) -> rigid.RigidStructure:
    pairs, watched = find_pairs(entities, options)
    slots = [(geoms[a].type, COLLIDERS[geoms[a].type, geoms[b].type][1]) for a, b in pairs]
    on_planes = sum(count for kind, count in slots if kind == ShapeType.PLANE)
    # Room to lie flat on the floor, or for a few more contacts than can hold every joint still.
    capacity = options.max_contacts or max(on_planes, whole.topology.n_dofs + 8)
    return rigid.RigidStructure(
        topology=whole.topology,
        geoms=geoms,
        pairs=pairs,
        watched_pairs=watched,
        actuator_joint=tuple(actuator.joint for actuator in whole.actuators),
        actuator_wraps=tuple(actuator.wraps for actuator in whole.actuators),
        couplings=tuple((c.follower, c.leader) for c in whole.couplings),
        limited_balls=tuple(
            j
            for j, joint in enumerate(whole.joints)
            if joint.type == JointType.BALL and math.isfinite(joint.limit[1])
        ),
        point_masses=tuple(i for i, link in enumerate(whole.links) if link.point_mass),
        enable_joint_limit=options.enable_joint_limit,
        integrator=options.integrator,
        contact_model=options.contact_model,
        cone=options.cone,
        friction_mixing=options.friction_mixing,
        softness_mixing=options.softness_mixing,
        max_contacts=min(capacity, sum(count for _, count in slots)),
        iterations=options.iterations,
        tolerance=options.tolerance,
    )


def _check(entities: Sequence[EntityDescription], options: RigidOptions) -> None:
    if options.contact_model != "mujoco":
        raise SceneError(
            f"The {options.contact_model!r} contact law is not available. Set "
            'RigidOptions(contact_model="mujoco"), or leave it unset.'
        )
    for entity in entities:
        if getattr(entity.material, "restitution", 0):
            raise SceneError(
                f"Entity {entity.name!r} has restitution, which the contact law "
                'RigidOptions(contact_model="mujoco") lacks. Set Rigid(restitution=0); an MJCF '
                "geom can bounce through its solref."
            )
        body = entity.body
        mass, spin = _column(body.links, "mass"), _column(body.links, "inertia", 9).any(axis=1)
        for joint in body.joints:
            below = body.topology.ancestors[:, joint.link]
            turns = joint.type in (JointType.HINGE, JointType.BALL) and spin[below].any()
            if not (mass[below].any() or turns or joint.armature):
                raise AssetError(
                    f"In entity {entity.name!r}, joint {joint.name!r} moves no mass. Give link "
                    f"{body.links[joint.link].name!r} an <inertial>, or make the joint fixed."
                )


def build(
    entities: Sequence[EntityDescription], scene: description.SceneDescription
) -> tuple[rigid.RigidModel, RigidSolverState, int]:
    """The model, state and substeps of one environment, in NumPy. Link poses are still to come."""
    options = scene.options
    _check(entities, options.rigid)
    bodies = [entity.body for entity in entities]
    whole = _merged(bodies)
    links, actuators, topology = whole.links, whole.actuators, whole.topology
    geoms, specs = _geoms(whole.geoms)
    array: Any = np.array
    own_gravity = options.rigid.gravity != options.sim.gravity
    model = rigid.RigidModel(
        structure=_structure(entities, whole, specs, options.rigid),
        links=rigid.Links(
            pos=_column(links, "pos", 3),
            quat=_column(links, "quat", 4),
            mass=_column(links, "mass"),
            com=_column(links, "com", 3),
            inertia=_column(links, "inertia", 3, 3),
        ),
        joints=rigid.Joints(
            anchor=_column(whole.joints, "anchor", 3),
            axis=_column(whole.joints, "axis", 3),
            qpos0=_qpos(bodies, "reference"),
            qpos_spring=_qpos(bodies, "spring_reference"),
        ),
        dofs=_dofs(whole.joints, topology),
        geoms=geoms,
        actuators=rigid.Actuators(
            gear=_column(actuators, "gear", 6),
            gain=_column(actuators, "gain", 3),
            bias=_column(actuators, "bias", 3),
            ctrl_range=_column(actuators, "ctrl_range", 2),
            force_range=_column(actuators, "force_range", 2),
        ),
        couplings=rigid.Couplings(
            _column(whole.couplings, "coefficients", 5), _softness(whole.couplings)
        ),
        impratio=array(options.rigid.impratio),
        gravity=array(options.rigid.gravity) if own_gravity else None,
    )
    zeros: Any = np.zeros
    mounts = [(*body.pos, *body.quat) for body in bodies for _ in body.topology.mounted_links]
    state = RigidSolverState(
        qpos=_qpos(bodies, "start"),
        qvel=zeros(topology.n_dofs),
        qacc=zeros(topology.n_dofs),
        links_pos=zeros((len(links), 3)),
        links_quat=zeros((len(links), 4)),
        mounts=array(mounts, float).reshape(-1, 7),
        ctrl=zeros(len(actuators)),
        dofs_target=zeros(topology.n_dofs),
        dofs_mode=zeros(topology.n_dofs, np.int32),
        links_wrench=zeros((len(links), 6)),
    )
    return model, state, substeps(options, "rigid") or 1
