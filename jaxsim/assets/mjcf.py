"""MJCF files. MuJoCo's own compiler resolves defaults, units and inertias; it steps nothing."""

import warnings
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from ..description import UNBOUNDED, Actuator, Coupling, Joint, Link, RigidBodies, Softness
from ..errors import AssetError, JaxsimWarning
from ..morphs import MJCF
from ..solvers.rigid.topology import JointType
from .mjcf_geoms import SHAPES, read_geoms, read_pairs
from .mjcf_support import name_of, unsupported
from .mjcf_visuals import read_visuals
from .rotations import to_matrix

_JOINTS = {int(getattr(mujoco.mjtJoint, f"mjJNT_{kind.name}")): kind for kind in JointType}
_SLIDES_ONLY = 2  # the value of `body_simple` for which MuJoCo takes a body as a point mass


def read_mjcf(
    path: Path, morph: MJCF, *, dynamics: bool = True
) -> tuple[RigidBodies, dict[str, dict[str, Any]]]:
    """The bodies of a file, and the options that it asks for.

    Without `dynamics` it may have any masses and forces, and gives no actuator, coupling or option.
    """
    spec, m = _compile(path, morph.fixed, dynamics)
    if dynamics and (features := unsupported(m, morph.collision)):
        raise AssetError(
            f"{path} uses features that jaxsim does not simulate: {'; '.join(features)}. "
            "Remove them from the file."
        )
    if m.nbody == 1 and not m.ngeom:
        raise AssetError(f"{path} has no bodies or geoms. Load the file that includes it.")
    geoms = [g for g in range(m.ngeom) if m.geom_type[g] in SHAPES]
    # The world is a link only if it has shapes. Other bodies are roots, so each can be moved alone.
    skipped = 0 if 0 in m.geom_bodyid[geoms] else 1
    shapes = read_geoms(spec, m, geoms, skipped, path, morph)
    firsts = {g: pieces[0] for g, pieces in shapes.items()}
    body = RigidBodies(
        links=[_link(m, b, skipped) for b in range(skipped, m.nbody)],
        joints=[_joint(m, j, skipped) for j in range(m.njnt)],
        geoms=[geom for pieces in shapes.values() for geom in pieces],
        contact_pairs=read_pairs(m, shapes) if morph.collision else [],
        vgeoms=read_visuals(m, firsts) if morph.visualization else [],
        actuators=[_actuator(m, a) for a in range(m.nactuator) if dynamics],
        couplings=[_coupling(m, e) for e in range(m.neq) if dynamics and m.eq_active0[e]],
        excludes=[
            ((s >> 16) - skipped, (s & 0xFFFF) - skipped) for s in m.exclude_signature.tolist()
        ],
        fixed_parents_collide=True,
        base=max(_base(m) - skipped, 0),
    )
    return body, _options(m.opt) if dynamics else {}


def _base(m: Any) -> int:
    """The root of the first tree that has a joint, or else the first body."""
    return int(m.body_rootid[m.jnt_bodyid[0]]) if m.njnt else min(1, m.nbody - 1)


def _compile(path: Path, fixed: bool, dynamics: bool) -> tuple[Any, Any]:
    try:
        with warnings.catch_warnings(record=True) as remarks:
            warnings.simplefilter("always")
            spec = mujoco.MjSpec.from_file(str(path))
            if not dynamics:  # the compiler refuses a moving body with no valid mass
                spec.compiler.boundmass = spec.compiler.boundinertia = 1.0
                spec.compiler.balanceinertia = True
            m = spec.compile()
            if fixed and m.njnt:
                base = next(body for body in spec.bodies if body.id == _base(m))
                for element in (*spec.keys, *base.joints):
                    spec.delete(element)
                m = spec.compile()
    except (ValueError, mujoco.FatalError) as error:
        hint = " With fixed=True the joints of the base are removed." if fixed else ""
        raise AssetError(f"{path} is not valid MJCF: {str(error).strip()}{hint}") from None
    # A deprecated attribute still has its effect, and is for the file's author to mend.
    for remark in {str(r.message) for r in remarks if "deprecated" not in str(r.message)}:
        warnings.warn(f"{path}: {remark}", JaxsimWarning, stacklevel=2)
    return spec, m


def _options(option: Any) -> dict[str, dict[str, Any]]:
    def word(enum: Any, value: int) -> str:
        return str(enum(value).name.split("_", 1)[1].lower())

    def enabled(flag: str) -> bool:
        return not option.disableflags & int(getattr(mujoco.mjtDisableBit, f"mjDSBL_{flag}"))

    gravity = tuple(option.gravity.tolist()) if enabled("GRAVITY") else (0.0, 0.0, 0.0)
    return {
        "sim": {"dt": option.timestep, "gravity": gravity},
        "rigid": {
            "contact_model": "mujoco",
            "integrator": word(mujoco.mjtIntegrator, option.integrator),
            "cone": word(mujoco.mjtCone, option.cone),
            "impratio": option.impratio,
            "friction_mixing": word(mujoco.mjtFricMix, option.fricmix),
            "softness_mixing": word(mujoco.mjtSolMix, option.solmix),
            "enable_collision": enabled("CONTACT"),
            "enable_joint_limit": enabled("LIMIT"),
        },
    }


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
        frictionloss=m.dof_frictionloss[dof],
        friction_softness=Softness(solref=m.dof_solref[dof], solimp=m.dof_solimp[dof]),
        limit=m.jnt_range[j] if m.jnt_limited[j] else UNBOUNDED,
        limit_margin=m.jnt_margin[j],
        limit_softness=Softness(solref=m.jnt_solref[j], solimp=m.jnt_solimp[j]),
        actuator_force_range=m.jnt_actfrcrange[j] if m.jnt_actfrclimited[j] else UNBOUNDED,
    )


def _actuator(m: Any, a: int) -> Actuator:
    joint = m.actuator_trnid[a, 0]
    fixed_gain = m.actuator_gaintype[a] == mujoco.mjtGain.mjGAIN_FIXED
    gain = m.actuator_gainprm[a, :3] * ((1, 0, 0) if fixed_gain else 1)
    bias = m.actuator_biasprm[a, :3] * (m.actuator_biastype[a] == mujoco.mjtBias.mjBIAS_AFFINE)
    servo = fixed_gain and gain[0] != 0 and bias[1] == -gain[0]
    return Actuator(
        name=name_of(m, "actuator", a),
        joint=joint,
        gear=m.actuator_gear[a],
        gain=gain,
        bias=bias,
        ctrl_range=m.actuator_ctrlrange[a] if m.actuator_ctrllimited[a] else UNBOUNDED,
        force_range=m.actuator_forcerange[a] if m.actuator_forcelimited[a] else UNBOUNDED,
        wraps=bool(servo) and _JOINTS[m.jnt_type[joint]] == JointType.BALL,
    )


def _coupling(m: Any, e: int) -> Coupling:
    return Coupling(
        follower=m.eq_obj1id[e],
        leader=m.eq_obj2id[e],
        coefficients=m.eq_data[e, :5],
        softness=Softness(solref=m.eq_solref[e], solimp=m.eq_solimp[e]),
    )
