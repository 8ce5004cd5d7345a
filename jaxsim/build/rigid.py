"""The rigid solver's model and state, from the descriptions of its entities."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import description
from ..description import EntityDescription, RigidBodies
from ..errors import AssetError, SceneError
from ..options import RigidOptions, SceneOptions
from ..solvers.rigid import model as rigid
from ..solvers.rigid.coulomb_law import blank_memory
from ..solvers.rigid.state import ControlMode, RigidSolverState
from ..solvers.rigid.topology import JointType, Topology
from . import rigid_geoms, rigid_mechanisms
from .collision_pairs import find_pairs, listed_pairs
from .contact_room import Room, arrange
from .options import substeps
from .rigid_geoms import column, if_any, softness
from .rigid_trees import merged, qpos_of, start_of

DEFAULT_KP, DEFAULT_KV = 100.0, 10.0

_ONLY = {
    "mujoco": ("cone", "impratio", "softness_mixing", "noslip_iterations"),
    "coulomb": ("contact_stiffness", "friction_passes"),
}
_MUJOCO_SURFACES = (
    ("geoms", "adhesion"),
    ("geoms", "surface_velocity"),
    ("contact_pairs", "adhesion"),
)


def row_counts(entity: EntityDescription) -> dict[str, int]:
    """How many rows of each kind the entity takes in the solver's arrays."""
    body, topology = entity.body, entity.body.topology
    kinds = ("links", "joints", "geoms", "actuators", "couplings")
    rare = ("contact_pairs", *(kind for kind in RigidBodies.ROWS if kind not in kinds))
    return {
        "dofs": topology.n_dofs,
        "qs": topology.n_qs,
        **{kind: len(getattr(body, kind)) for kind in kinds},
        "mounts": len(body.mounted_links),
        **{kind: count for kind in rare if (count := len(getattr(body, kind)))},
    }


def _dofs(joints: Sequence[description.Joint], topology: Topology) -> rigid.Dofs:
    rows = [joints[j] for j in topology.dof_joint]
    defaults = {"kp": DEFAULT_KP, "kv": DEFAULT_KV}
    gains: Any = {
        k: np.array([getattr(j.drive, k, usual * (j.type != JointType.FREE)) for j in rows], float)
        for k, usual in defaults.items()
    }
    scalars = ("armature", "damping", "stiffness", "frictionloss", "limit_margin")
    return rigid.Dofs(
        friction_softness=softness(rows, "friction_softness"),
        limit_softness=softness(rows, "limit_softness"),
        **gains,
        rated_speed=if_any(rows, "rated_speed", blank=math.inf),
        stiffness_powers=if_any(rows, "stiffness_powers", 2),
        damping_powers=if_any(rows, "damping_powers", 2),
        **{name: column(rows, name) for name in scalars},
        **{
            name: column(rows, name, 2) for name in ("limit", "force_range", "actuator_force_range")
        },
    )


def _structure(
    entities: Sequence[EntityDescription],
    whole: RigidBodies,
    geoms: tuple[rigid.GeomSpec, ...],
    room: Room,
    options: RigidOptions,
) -> rigid.RigidStructure:
    listed = listed_pairs(entities)
    places = {frozenset(pair): i for i, pair in enumerate(room.pairs if listed else ())}
    condims = [pair.condim for entity in entities for pair in entity.body.contact_pairs]
    roots = itertools.accumulate((len(entity.body.links) for entity in entities), initial=0)
    return rigid.RigidStructure(
        topology=whole.topology,
        geoms=geoms,
        pairs=room.pairs,
        groups=room.groups,
        listed_pairs=tuple((places.get(frozenset(p), -1), n) for p, n in zip(listed, condims)),
        mechanisms=rigid_mechanisms.structure(whole),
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
        max_contacts=room.max_contacts,
        iterations=options.iterations,
        tolerance=options.tolerance,
        friction_passes=options.friction_passes,
        tools=tuple(root for root, entity in zip(roots, entities) if entity.is_tool),
        self_lifting=tuple(j for j, joint in enumerate(whole.joints) if joint.self_lifting),
        safe_softness=options.safe_softness,
        noslip_iterations=options.noslip_iterations * (options.contact_model == "mujoco"),
    )


def _check_law(entities: Sequence[EntityDescription], options: RigidOptions, touch: bool) -> None:
    """Refuse what only the other contact law has."""
    law, other = (
        options.contact_model,
        "mujoco" if options.contact_model == "coulomb" else "coulomb",
    )
    asked = [f"RigidOptions({name}=)" for name in _ONLY[other] if name in options.model_fields_set]
    if law == "coulomb" and touch and options.integrator == "rk4":
        asked.append('contact under RigidOptions(integrator="rk4")')
    for entity in entities:
        if law == "mujoco" and any(geom.restitution for geom in entity.body.geoms):
            asked.append(f"the restitution of entity {entity.name!r}")
        for rows, field in _MUJOCO_SURFACES if law == "coulomb" else ():
            if column(getattr(entity.body, rows), field).any():
                asked.append(f"the {field.replace('_', ' ')} of entity {entity.name!r}")
        sticky = {a.link for a in entity.body.actuators if a.transmission == "adhesion"}
        if law == "coulomb" and any(g.gap and g.link in sticky for g in entity.body.geoms):
            asked.append(f"adhesion across a gap, which entity {entity.name!r} has")
        frictions = [pair.friction for pair in entity.body.contact_pairs]
        if law == "coulomb" and any(f[0] != f[1] or f[3] != f[4] for f in frictions):
            asked.append(f"the anisotropic friction of a <pair> in entity {entity.name!r}")
    if asked:
        raise SceneError(
            f'The "{law}" contact law lacks {asked[0]}. Leave that out, or set '
            f'RigidOptions(contact_model="{other}").'
        )


def _check_masses(entities: Sequence[EntityDescription]) -> None:
    whole, owners = merged(entities), [e.name for e in entities for _ in e.body.joints]
    mass, spin = column(whole.links, "mass"), column(whole.links, "inertia", 9).any(axis=1)
    for owner, joint in zip(owners, whole.joints):
        below = whole.topology.ancestors[:, joint.link]
        turns = joint.type in (JointType.HINGE, JointType.BALL) and spin[below].any()
        if not (mass[below].any() or turns or joint.armature):
            raise AssetError(
                f"In entity {owner!r}, joint {joint.name!r} moves no mass. Give link "
                f"{whole.links[joint.link].name!r} an <inertial>, or make the joint fixed."
            )


def build(
    entities: Sequence[EntityDescription], scene: description.SceneDescription
) -> tuple[rigid.RigidModel, RigidSolverState, int]:
    """The model, state and substeps of one environment, in NumPy. Link poses are still to come."""
    _check_masses(entities)
    return *assemble(entities, scene.options), substeps(scene.options, "rigid") or 1


def assemble(
    entities: Sequence[EntityDescription], options: SceneOptions
) -> tuple[rigid.RigidModel, RigidSolverState]:
    """The model and the state of `build`, whatever the masses."""
    bodies = [entity.body for entity in entities]
    whole = merged(entities)
    links, topology = whole.links, whole.topology
    room = arrange(find_pairs(entities, options.rigid), topology.n_dofs, options.rigid)
    _check_law(entities, options.rigid, bool(room.pairs))
    specs, polytopes, heights = rigid_geoms.tables(whole.geoms, room)
    structure = _structure(entities, whole, specs, room, options.rigid)
    listed = [pair for body in bodies for pair in body.contact_pairs]
    reach, impulsive = options.rigid.gradient_reach, structure.is_impulsive
    array: Any = np.array
    own_gravity = options.rigid.gravity != options.sim.gravity
    qpos, mounts = start_of(bodies)
    model = rigid.RigidModel(
        structure=structure,
        links=rigid.Links(
            pos=column(links, "pos", 3),
            quat=column(links, "quat", 4),
            mass=column(links, "mass"),
            com=column(links, "com", 3),
            inertia=column(links, "inertia", 3, 3),
            gravcomp=if_any(links, "gravcomp"),
        ),
        joints=rigid.Joints(
            anchor=column(whole.joints, "anchor", 3),
            axis=column(whole.joints, "axis", 3),
            qpos0=qpos_of(bodies, "reference"),
            qpos_spring=qpos_of(bodies, "spring_reference"),
        ),
        dofs=_dofs(whole.joints, topology),
        geoms=rigid_geoms.parameters(whole.geoms, listed, options.rigid),
        impratio=array(options.rigid.impratio),
        gravity=array(options.rigid.gravity) if own_gravity else None,
        contact_stiffness=array(options.rigid.contact_stiffness) if impulsive else None,
        gradient_reach=None if reach is None else array(reach),
        heights=heights,
        polytopes=polytopes,
        contact_pairs=rigid_geoms.contact_pairs(whole.geoms, listed),
        **rigid_mechanisms.parameters(whole, options.rigid, mounts),
    )
    zeros: Any = np.zeros
    drives = [whole.joints[j].drive for j in topology.dof_joint]
    modes = [ControlMode[d.mode.upper()] if d else ControlMode.FORCE for d in drives]
    state = RigidSolverState(
        qpos=qpos,
        qvel=zeros(topology.n_dofs),
        qacc=zeros(topology.n_dofs),
        links_pos=zeros((len(links), 3)),
        links_quat=zeros((len(links), 4)),
        mounts=mounts,
        dofs_target=array([drive.target if drive else 0.0 for drive in drives], float),
        dofs_mode=array(modes, np.int32),
        links_wrench=zeros((len(links), 6)),
        contacts=blank_memory(room.max_contacts, structure.contact_rows) if impulsive else None,
        **rigid_mechanisms.start(whole, options.rigid),
    )
    return model, state
