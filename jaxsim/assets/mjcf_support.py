"""The physical features of a compiled MJCF file that the rigid solver does not simulate."""

from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np

from ..description import Remark
from ..errors import listing

_REFUSED_FLAGS = "DIAGEXACT", "SPECULATIVE", "IPC"


def word(enum: Any, value: int) -> str:
    """Such as "hinge" for `mjJNT_HINGE`."""
    return str(enum(value).name.split("_", 1)[1].lower())


def is_disabled(m: Any, *flags: str) -> bool:
    """Whether any of the flags is."""
    return any(
        m.opt.disableflags & int(getattr(mujoco.mjtDisableBit, f"mjDSBL_{f}")) for f in flags
    )


def _is_enabled(m: Any, flag: str) -> bool:
    return bool(m.opt.enableflags & int(getattr(mujoco.mjtEnableBit, f"mjENBL_{flag}")))


def name_of(m: Any, kind: str, index: int) -> str:
    """An element's name, or one made from its kind and index."""
    try:
        return str(getattr(m, kind)(index).name or f"{kind}_{index}")
    except UnicodeDecodeError as error:  # of an included file, which MuJoCo reads itself
        return error.object.decode("latin-1")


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
        'option integrator="discrete"': option.integrator == mujoco.mjtIntegrator.mjINT_DISCRETE,
        "option flag primalnoslip": option.noslip_iterations and _is_enabled(m, "PRIMALNOSLIP"),
        "an anisotropic o_friction": _is_enabled(m, "OVERRIDE")
        and (option.o_friction[[0, 3]] != option.o_friction[[1, 4]]).any(),
        **{f"option flag {flag.lower()}": _is_enabled(m, flag) for flag in _REFUSED_FLAGS},
    }
    yield from (feature for feature, found in present.items() if found)


def _in_tendons(m: Any, wraps: np.ndarray) -> np.ndarray:
    """Which tendons have any of some path elements."""
    return np.array([wraps[a : a + n].any() for a, n in zip(m.tendon_adr, m.tendon_num)], bool)


def _element_features(m: Any, collision: bool) -> Iterator[tuple[str, str, np.ndarray]]:
    """Each feature, the kind of element that has it, and which elements do."""
    yield "plastic spring (springyield)", "joint", m.jnt_springyield != 0

    touches = collision & touching(m)
    yield "signed distance field", "geom", touches & _among(m.geom_type, mujoco.mjtGeom, "SDF")

    idlers = _among(m.wrap_type, mujoco.mjtWrap, "CYLINDER")
    yield "plastic spring (springyield)", "tendon", m.tendon_springyield != 0
    yield "spool", "tendon", _in_tendons(m, _among(m.wrap_type, mujoco.mjtWrap, "SPOOL"))
    yield "wrapping chain", "tendon", _in_tendons(m, idlers & np.roll(idlers, 1))
    yield "capstan friction", "tendon", _in_tendons(m, m.wrap_capstan != 0)

    yield "delay", "actuator", m.actuator_delay != 0
    is_pid = _among(m.actuator_gaintype, mujoco.mjtGain, "PID")
    yield "actearly with pid", "actuator", is_pid & m.actuator_actearly & (m.actuator_actnum > 0)
    for label, values, enum in (
        ("dynamics", m.actuator_dyntype, mujoco.mjtDyn),
        ("gain", m.actuator_gaintype, mujoco.mjtGain),
        ("bias", m.actuator_biastype, mujoco.mjtBias),
    ):
        yield f"user-defined {label}", "actuator", _among(values, enum, "USER")


def unsupported(m: Any, collision: bool) -> list[str]:
    """A phrase for each feature that would otherwise be dropped from the physics."""
    found = list(_scene_features(m))
    for feature, kind, mask in _element_features(m, collision):
        if mask.any():
            names = (name_of(m, kind, i) for i in np.flatnonzero(mask).tolist())
            found.append(f"{feature} in {kind} {listing(names, most=3)}")
    return found


def _unsensed(m: Any) -> bool:
    """Whether the file has force or torque sensors, and a load that they leave out."""
    senses = {word(mujoco.mjtSensor, kind) for kind in m.sensor_type} & {"force", "torque"}
    kinds = {word(mujoco.mjtEq, kind) for kind in m.eq_type}
    kinds |= {word(mujoco.mjtTrn, kind) for kind in m.actuator_trntype}
    tendons = (m.tendon_limited, m.tendon_frictionloss, m.tendon_armature)
    return bool(senses and (kinds & {"weld", "connect", "site"} or any(map(any, tendons))))


def remarks(m: Any, unread_sensors: list[str]) -> list[Remark]:
    """What has no part in the physics, and is left out."""
    counts = {"camera": m.ncam, "light": m.nlight, "skin": m.nskin}
    texts = [f"{count} {kind}{'s' * (count > 1)}" for kind, count in counts.items() if count]
    if unread_sensors:
        texts.append(f"the sensors {listing(unread_sensors)}: their kinds or options are not read")
    if _unsensed(m):
        texts.append(
            "what welds, connects, tendons' limits, friction and inertia, and actuators at sites "
            "add to the force and torque sensors"
        )
    if m.opt.solver != mujoco.mjtSolver.mjSOL_NEWTON:
        texts.append(f"the solver {word(mujoco.mjtSolver, m.opt.solver)}: Newton's method is used")
    if m.opt.iterations != mujoco.MjOption().iterations:
        texts.append(f"iterations={m.opt.iterations}: each step is solved to a tolerance")
    if _is_enabled(m, "SLEEP"):
        texts.append("the flag sleep: resting bodies are still simulated")
    return [Remark(kind="ignored", text=text) for text in texts]
