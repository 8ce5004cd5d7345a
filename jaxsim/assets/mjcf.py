"""MJCF files. MuJoCo's own compiler resolves defaults, units and inertias; it steps nothing."""

import itertools
import re
import warnings
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from ..description import UNBOUNDED, Joint, Keyframe, Link, RigidBodies, Softness
from ..errors import AssetError, JaxsimWarning
from ..morphs import MJCF
from ..solvers.rigid.topology import JointType
from .mjcf_actuators import read_actuators, reflect_rotors
from .mjcf_geoms import SHAPES, read_foils, read_geoms, read_pairs
from .mjcf_options import apply_flags, read_options
from .mjcf_sensors import read_sensors
from .mjcf_support import is_disabled, name_of, remarks, unsupported
from .mjcf_ties import anchors_to_world, read_ties
from .mjcf_visuals import read_visuals
from .rotations import to_matrix
from .xml import decoded, elements_only

_JOINTS = {int(getattr(mujoco.mjtJoint, f"mjJNT_{kind.name}")): kind for kind in JointType}
_SLIDES_ONLY = 2  # the value of `body_simple` for which MuJoCo takes a body as a point mass


def read_mjcf(
    path: Path, morph: MJCF, *, dynamics: bool = True
) -> tuple[RigidBodies, dict[str, dict[str, Any]]]:
    """The bodies of a file, and the options that it asks for.

    Without `dynamics` it may have any masses and forces, and gives no actuator, coupling or option.
    """
    spec, m, keyed = _compile(path, morph.fixed, dynamics)
    if dynamics and (features := unsupported(m, morph.collision)):
        raise AssetError(
            f"{path} uses features that jaxsim does not simulate: {'; '.join(features)}. "
            "Remove them from the file."
        )
    if m.nbody == 1 and not m.ngeom:
        raise AssetError(f"{path} has no bodies or geoms. Load the file that includes it.")
    geoms = [g for g in range(m.ngeom) if m.geom_type[g] in SHAPES]
    # The world is a link only if it holds something. Other bodies are roots, so each moves alone.
    skipped = 0 if 0 in m.geom_bodyid[geoms] or (dynamics and anchors_to_world(m)) else 1
    if dynamics:
        apply_flags(m)
        reflect_rotors(m)
    shapes = read_geoms(spec, m, geoms, skipped, path, morph)
    firsts = {g: pieces[0] for g, pieces in shapes.items()}
    mechanisms: dict[str, Any] = {}
    unread: list[str] = []
    if dynamics:
        rows = dict(zip(shapes, itertools.accumulate(map(len, shapes.values()), initial=0)))
        mechanisms = read_ties(m, rows, skipped) | read_actuators(m, skipped)
        mechanisms["sensors"], unread = read_sensors(m, skipped)
        mechanisms["keyframes"] = _keyframes(keyed, m, skipped, len(mechanisms["actuators"]))
    body = RigidBodies(
        links=[_link(m, b, skipped) for b in range(skipped, m.nbody)],
        joints=[_joint(m, j, skipped) for j in range(m.njnt)],
        geoms=[geom for pieces in shapes.values() for geom in pieces],
        contact_pairs=read_pairs(m, shapes) if morph.collision else [],
        vgeoms=read_visuals(m, firsts) if morph.visualization else [],
        foils=read_foils(m, skipped) if dynamics else [],
        remarks=remarks(m, unread),
        **mechanisms,
        excludes=[(a - skipped, b - skipped) for a, b in _excludes(m)],
        parents_collide=is_disabled(m, "FILTERPARENT"),
        fixed_parents_collide=True,
        base=max(_base(m) - skipped, 0),
    )
    return body, read_options(m) if dynamics else {}


def _base(m: Any) -> int:
    """The root of the first tree that has a joint, or else the first body."""
    return int(m.body_rootid[m.jnt_bodyid[0]]) if m.njnt else min(1, m.nbody - 1)


def _parse(path: Path) -> Any:
    """MuJoCo reads only UTF-8, and chooses its reader by the file's ending."""
    try:
        text = decoded(data := path.read_bytes())
    except OSError as error:
        raise AssetError(f"{path} cannot be read: {error.strerror}.") from None
    root = re.match(r"\s*<(\w+)", elements_only(text))
    if root and root[1] == "robot":
        raise AssetError(f"{path} is URDF, not MJCF. Load it with morphs.URDF.")
    if not root or (path.suffix == ".xml" and text.encode(errors="replace") == data):
        return mujoco.MjSpec.from_file(str(path))
    name = f"{path}.xml"
    return mujoco.MjSpec.from_file(name, include={name: text.encode(errors="replace")})


def _compile(path: Path, fixed: bool, dynamics: bool) -> tuple[Any, Any, Any]:
    """The spec, the model, and the model as it was before `fixed` took its keyframes."""
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            spec = _parse(path)
            if not dynamics:  # the compiler refuses a moving body with no valid mass
                spec.compiler.boundmass = spec.compiler.boundinertia = 1.0
                spec.compiler.balanceinertia = True
            m = keyed = spec.compile()
            if fixed and m.njnt:
                base = next(body for body in spec.bodies if body.id == _base(m))
                for element in (*spec.keys, *base.joints):
                    spec.delete(element)
                m = spec.compile()
    except (ValueError, mujoco.FatalError) as error:
        hint = " With fixed=True the joints of the base are removed." if fixed else ""
        raise AssetError(f"{path} is not valid MJCF: {str(error).strip()}{hint}") from None
    # A deprecated attribute still has its effect, and is for the file's author to mend.
    for remark in {str(r.message) for r in caught if "deprecated" not in str(r.message)}:
        warnings.warn(f"{path}: {remark}", JaxsimWarning, stacklevel=2)
    return spec, m, keyed


def _excludes(m: Any) -> list[tuple[int, int]]:
    """Those of the file; and since a mocap body counts as moving, it and its jointed children."""
    pairs = [(s >> 16, s & 0xFFFF) for s in m.exclude_signature.tolist()]
    weld = m.body_weldid
    for root in () if is_disabled(m, "FILTERPARENT") else np.flatnonzero(m.body_mocapid >= 0):
        children = np.flatnonzero(weld[m.body_parentid[weld]] == root).tolist()
        pairs += itertools.product(np.flatnonzero(weld == root).tolist(), children)
    return pairs


def _keyframes(keyed: Any, m: Any, skipped: int, n_actuators: int) -> list[Keyframe]:
    """Without the joints that `m` has lost, which are the first."""
    return [
        Keyframe(
            name=name_of(keyed, "key", k),
            qpos=keyed.key_qpos[k, keyed.nq - m.nq :],
            qvel=keyed.key_qvel[k, keyed.nv - m.nv :],
            ctrl=np.pad(keyed.key_ctrl[k], (0, n_actuators - m.nu)),
            activation=keyed.key_act[k],
            mocap=[
                (int(b) - skipped, pos.tolist(), quat.tolist())
                for b, pos, quat in zip(
                    np.flatnonzero(m.body_mocapid >= 0),
                    keyed.key_mpos[k].reshape(-1, 3),
                    keyed.key_mquat[k].reshape(-1, 4),
                )
            ],
        )
        for k in range(keyed.nkey)
    ]


def _link(m: Any, b: int, skipped: int) -> Link:
    axes, parent = to_matrix(m.body_iquat[b]), m.body_parentid[b]
    return Link(
        name=name_of(m, "body", b),
        parent=parent - skipped if parent else -1,
        pos=m.body_pos[b],
        quat=m.body_quat[b],
        mass=m.body_mass[b],
        com=m.body_ipos[b],
        inertia=axes @ np.diag(m.body_inertia[b]) @ axes.T,
        point_mass=m.body_simple[b] == _SLIDES_ONLY,
        gravcomp=m.body_gravcomp[b],
        principal_axes=m.body_iquat[b],
    )


def _joint(m: Any, j: int, skipped: int) -> Joint:
    kind, q, dof = _JOINTS[m.jnt_type[j]], m.jnt_qposadr[j], m.jnt_dofadr[j]
    reference, spring = (m.qpos0[q], m.qpos_spring[q]) if kind.n_qs == 1 else (0.0, 0.0)
    return Joint(
        name=name_of(m, "joint", j),
        type=kind,
        link=m.jnt_bodyid[j] - skipped,
        anchor=m.jnt_pos[j],
        axis=m.jnt_axis[j],
        reference=reference,
        spring_reference=spring,
        start=reference,
        armature=m.dof_armature[dof],
        damping=m.dof_damping[dof],
        stiffness=m.jnt_stiffness[j],
        stiffness_powers=m.jnt_stiffnesspoly[j],
        damping_powers=m.dof_dampingpoly[dof],
        frictionloss=m.dof_frictionloss[dof],
        friction_softness=Softness(solref=m.dof_solref[dof], solimp=m.dof_solimp[dof]),
        limit=m.jnt_range[j] if m.jnt_limited[j] else UNBOUNDED,
        limit_margin=m.jnt_margin[j],
        limit_softness=Softness(solref=m.jnt_solref[j], solimp=m.jnt_solimp[j]),
        actuator_force_range=m.jnt_actfrcrange[j] if m.jnt_actfrclimited[j] else UNBOUNDED,
        self_lifting=m.jnt_actgravcomp[j],
    )
