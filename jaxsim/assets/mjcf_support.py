"""The physical features of a compiled MJCF file that the rigid solver does not simulate."""

from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np

from ..errors import listing

# Flags that become options, or that leave the physics as it is.
_ACCEPTED_FLAGS = {
    *("CONTACT", "LIMIT", "GRAVITY"),
    *("WARMSTART", "SENSOR", "MIDPHASE", "AUTORESET", "NATIVECCD", "ISLAND", "MULTICCD"),
    *("ENERGY", "FWDINV", "INVDISCRETE"),
}


def name_of(m: Any, kind: str, index: int) -> str:
    """An element's name, or one made from its kind and index."""
    return str(getattr(m, kind)(index).name or f"{kind}_{index}")


def _among(values: np.ndarray, enum: Any, *names: str) -> np.ndarray:
    wanted = [int(v) for k, v in enum.__members__.items() if k.partition("_")[2] in names]
    return np.isin(values, wanted)


def touching(m: Any) -> np.ndarray:
    """Which geoms have a mask, or are in a <pair>."""
    paired = np.isin(np.arange(m.ngeom), [m.pair_geom1, m.pair_geom2])
    return np.asarray(paired | (m.geom_contype != 0) | (m.geom_conaffinity != 0))


def _scene_features(m: Any) -> Iterator[str]:
    option = m.opt
    present = {
        "flex": m.nflex,
        "plugin": m.nplugin,
        "fluid drag (option density or viscosity)": option.density or option.viscosity,
        "option noslip_iterations": option.noslip_iterations,
        "option actuatorgroupdisable": option.disableactuator,
        'option integrator="discrete"': option.integrator == mujoco.mjtIntegrator.mjINT_DISCRETE,
    }
    yield from (feature for feature, found in present.items() if found)
    for bits, enum in (
        (option.disableflags, mujoco.mjtDisableBit),
        (option.enableflags, mujoco.mjtEnableBit),
    ):
        for name, bit in enum.__members__.items():
            flag = name.partition("_")[2]
            if flag and bits & int(bit) and flag not in _ACCEPTED_FLAGS:
                yield f"option flag {flag.lower()}"


def _element_features(m: Any, collision: bool) -> Iterator[tuple[str, str, np.ndarray]]:
    """Each feature, the kind of element that has it, and which elements do."""
    yield "mocap", "body", m.body_mocapid >= 0
    yield "gravcomp", "body", m.body_gravcomp != 0
    yield "polynomial stiffness", "joint", m.jnt_stiffnesspoly.any(axis=1)
    yield "polynomial damping", "joint", m.dof_dampingpoly.any(axis=1)[m.jnt_dofadr]
    yield "plastic spring (springyield)", "joint", m.jnt_springyield != 0

    touches = collision & touching(m)
    yield "signed distance field", "geom", touches & _among(m.geom_type, mujoco.mjtGeom, "SDF")
    yield "adhesion", "geom", touches & (m.geom_adhesion != 0)
    yield "surface velocity", "geom", touches & m.geom_surfacevel.any(axis=1)
    yield "adhesion", "pair", collision & (m.pair_adhesion != 0)
    yield "solreffriction", "pair", collision & m.pair_solreffriction.any(axis=1)

    for name in ("limited", "stiffness", "damping", "frictionloss", "armature"):
        yield f"tendon force ({name})", "tendon", getattr(m, f"tendon_{name}") != 0
    polynomial = m.tendon_stiffnesspoly.any(axis=1) | m.tendon_dampingpoly.any(axis=1)
    yield "tendon force (polynomial)", "tendon", polynomial

    on_joint = _among(m.actuator_trntype, mujoco.mjtTrn, "JOINT", "JOINTINPARENT")
    rotary = np.flatnonzero(_among(m.jnt_type, mujoco.mjtJoint, "FREE", "BALL"))
    in_parent = _among(m.actuator_trntype, mujoco.mjtTrn, "JOINTINPARENT")
    yield "jointinparent", "actuator", in_parent & np.isin(m.actuator_trnid[:, 0], rotary)
    yield "delay", "actuator", m.actuator_delay != 0
    yield "several inputs", "actuator", m.actuator_ctrlnum != 1
    yield "actuator armature", "actuator", m.actuator_armature != 0
    yield "actuator damping", "actuator", (m.actuator_damping != 0) | m.actuator_dampingpoly.any(1)
    for label, kind, values, enum, accepted in (
        ("transmission", "actuator", m.actuator_trntype, mujoco.mjtTrn, on_joint),
        ("activation dynamics", "actuator", m.actuator_dyntype, mujoco.mjtDyn, ("NONE",)),
        ("gain", "actuator", m.actuator_gaintype, mujoco.mjtGain, ("FIXED", "AFFINE")),
        ("bias", "actuator", m.actuator_biastype, mujoco.mjtBias, ("NONE", "AFFINE")),
        ("equality", "equality", m.eq_type, mujoco.mjtEq, ("JOINT",)),
    ):
        refused = ~(_among(values, enum, *accepted) if isinstance(accepted, tuple) else accepted)
        for value in np.unique(values[refused]):
            yield f"{enum(value).name.split('_', 1)[1].lower()} {label}", kind, values == value


def unsupported(m: Any, collision: bool) -> list[str]:
    """A phrase for each feature that would otherwise be dropped from the physics."""
    found = list(_scene_features(m))
    for feature, kind, mask in _element_features(m, collision):
        if mask.any():
            names = (name_of(m, kind, i) for i in np.flatnonzero(mask).tolist())
            found.append(f"{feature} in {kind} {listing(names, most=3)}")
    return found
