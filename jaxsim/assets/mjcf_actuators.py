"""The actuators of a compiled MJCF file, with a row for each input, in the order of `ctrl`."""

import itertools
import math
from typing import Any

import mujoco
import numpy as np

from ..description import UNBOUNDED
from ..description.mechanisms import Activation, Actuator, Gimbal, Motor, Muscle
from .mjcf_support import is_disabled, name_of, word

_DYNAMICS = {name: name for name in ("integrator", "filter", "muscle")} | {"filterexact": "exact"}
_INPUTS = "POS", "VEL", "FF", "VOLTAGE"


def _kinds(m: Any, a: int) -> tuple[str, str, str]:
    """Of its gain, its bias and its dynamics."""
    return (
        word(mujoco.mjtGain, m.actuator_gaintype[a]),
        word(mujoco.mjtBias, m.actuator_biastype[a]),
        word(mujoco.mjtDyn, m.actuator_dyntype[a]),
    )


def reflect_rotors(m: Any) -> None:
    """Add each actuator's armature and damping to its joint's or tendon's, through its gear."""
    for a in range(m.nactuator):
        kind, target = word(mujoco.mjtTrn, m.actuator_trntype[a]), m.actuator_trnid[a, 0]
        if kind in ("joint", "jointinparent", "tendon"):
            group, rows = ("tendon", target) if kind == "tendon" else ("dof", m.dof_jntid == target)
            square = m.actuator_gear[m.actuator_outadr[a], 0] ** 2
            for name in ("armature", "damping", "dampingpoly"):
                getattr(m, f"{group}_{name}")[rows] += square * getattr(m, f"actuator_{name}")[a]


def _transmission(m: Any, a: int, skipped: int) -> dict[str, Any]:
    (own, other), gear = m.actuator_trnid[a], m.actuator_gear[m.actuator_outadr[a]]
    match kind := word(mujoco.mjtTrn, m.actuator_trntype[a]):
        case "joint" | "jointinparent":
            joint = word(mujoco.mjtJoint, m.jnt_type[own])
            in_parent = kind != "joint" and joint in ("ball", "free")
            fields = {"transmission": "parent" if in_parent else "joint", "joint": own}
            return fields | {"gear": gear, "wraps": joint == "ball"}
        case "tendon":
            return {"transmission": kind, "tendon": own, "gear": gear}
        case "site":
            fields = {"transmission": kind, "site": own, "reference": other, "gear": gear}
            return fields | {"wraps": other >= 0 and not gear[:3].any()}
        case "slidercrank":
            fields = {"transmission": "crank", "site": own, "reference": other, "gear": gear}
            return fields | {"rod": m.actuator_cranklength[a]}
        case "body":
            return {"transmission": "adhesion", "link": own - skipped}
    if other < 0:
        return {"transmission": "joint", "joint": own}
    return {"transmission": "gimbal", "site": own, "reference": other}


def _output(m: Any, a: int, skipped: int) -> dict[str, Any]:
    """The fields of the row that exerts the force."""
    (gain, bias, dynamics), fields = _kinds(m, a), _transmission(m, a, skipped)
    terms = {"fixed": (1, 0, 0), "so3": (1, 0, 0), "affine": (1, 1, 1)}.get(gain, 0)
    fields["gain"] = m.actuator_gainprm[a, :3] * terms
    terms = {"affine": (1, 0, 0) if gain == "pid" else (1, 1, 1), "so3": (1, 0, 1)}.get(bias, 0)
    fields["bias"] = m.actuator_biasprm[a, :3] * terms
    servo = (gain, bias) == ("fixed", "affine") and dynamics in ("none", "integrator")
    servo = gain == "pid" or (servo and fields["gain"][0] == -fields["bias"][1])
    fields["wraps"] = bool(servo and fields.get("wraps"))
    if m.actuator_forcelimited[a]:
        low, high = m.actuator_forcerange[a]
        fields["force_range"] = (-high if gain == "so3" else low, high)
    if dynamics in _DYNAMICS:
        fields |= {"activation": m.actuator_actadr[a], "early": m.actuator_actearly[a]}
    return fields


def _rows(m: Any, a: int, skipped: int) -> list[Actuator]:
    """A device with no input still has one, on which nothing depends."""
    name, count, output = name_of(m, "actuator", a), m.actuator_ctrlnum[a], _output(m, a, skipped)
    rows = [Actuator(name=name, **output)] + [Actuator(name=name, transmission="none")] * (
        count - 1
    )
    if _kinds(m, a)[0] == "so3":
        for k in range(3):
            gear = np.eye(6)[k + 3 * ("site" in output)]
            state = {"activation": output["activation"] + k} if "activation" in output else {}
            rows[k] = rows[0].replace(gear=gear, **state)
        rows[0] = rows[0].replace(start=float(count == 4))
    for k, u in enumerate(m.actuator_ctrladr[a] + np.arange(count)):
        rows[k] = rows[k].replace(
            name=f"{name}.{mujoco.mj_actuatorInputName(m, a, k)}" if count > 1 else name,
            ctrl_range=m.actuator_ctrlrange[u] if m.actuator_ctrllimited[u] else UNBOUNDED,
        )
    return rows if count else [rows[0].replace(ctrl_range=(0, 0))]


def _muscles(m: Any, a: int, row: int) -> list[Muscle]:
    """One, unless its active and passive forces have different curves."""
    out = m.actuator_outadr[a]
    curves: dict[Any, list[str]] = {}
    for part, kind, values in zip("ap", _kinds(m, a), (m.actuator_gainprm, m.actuator_biasprm)):
        if kind == "muscle":
            curves.setdefault(tuple(values[a, :9]), []).append(part)
    found = []
    for (low, high, force, scale, lmin, lmax, vmax, fpmax, fvmax), parts in curves.items():
        force = force if force >= 0 else scale / max(m.actuator_acc0[out], 1e-15)
        optimal = np.ptp(m.actuator_lengthrange[out]) / (high - low)
        found.append(
            Muscle(
                actuator=row,
                tendon_length=m.actuator_lengthrange[out, 0] - low * optimal,
                optimal_length=optimal,
                active_force=force * ("a" in parts),
                passive_force=force * fpmax * ("p" in parts),
                shortest=lmin,
                longest=lmax,
                top_speed=vmax,
                stretched_force=fvmax,
            )
        )
    return found


def _numbered(present: list[bool], first: int) -> list[int]:
    rows = itertools.count(first)
    return [next(rows) if own else -1 for own in present]


def _motor(m: Any, a: int, row: int) -> Motor:
    gain, bias, dyn = m.actuator_gainprm[a], m.actuator_biasprm[a], m.actuator_dynprm[a]
    if _kinds(m, a)[0] == "pid":
        dyn = dyn * (_kinds(m, a)[2] == "pid")
        fields = {"kp": -bias[1], "ki": gain[0], "kd": -bias[2]}
        fields |= {"windup": dyn[0] or math.inf, "slew_rate": dyn[1]}
    else:
        fields = {
            "resistance": gain[0],
            "constant": gain[1],
            "temperature_coefficient": gain[2] * (dyn[2] > 0),
            "ambient": dyn[4] - gain[3],
            **dict(zip(("kp", "ki", "kd"), gain[4:7])),
            "voltage_limit": gain[7] or math.inf,
            "electrical_time": dyn[0],
            "current_rate": dyn[1] or math.inf,
            "thermal_resistance": dyn[2],
            "heat_capacity": dyn[3],
            "bristles": dyn[5:7] * (dyn[5] > 0),
            "slew_rate": dyn[7],
            "windup": dyn[8] or math.inf,
            "cogging": bias[:3],
            "friction": bias[3:6],
        }
    bits = [int(getattr(mujoco.mjtCtrlInput, f"mjINPUT_{name}")) for name in _INPUTS]
    needs = "slew_rate", "ki", "thermal_resistance", "bristles", "electrical_time"
    return Motor(
        actuator=row,
        inputs=_numbered([bool(m.actuator_ctrlspec[a] & bit) for bit in bits], row),
        states=_numbered([bool(np.any(fields.get(k))) for k in needs], m.actuator_actadr[a]),
        **fields,
    )


def _activations(m: Any, a: int, row: int, motor: Motor | None) -> list[Activation]:
    dynamics, found = _kinds(m, a)[2], []
    for k in range(m.actuator_actnum[a]):
        bounds = m.actuator_actrange[a] if m.actuator_actlimited[a] else UNBOUNDED
        if dynamics == "dcmotor" and motor and motor.states[1] == m.actuator_actadr[a] + k:
            bounds = (-motor.windup, motor.windup)
        kind = _DYNAMICS.get(dynamics, "given")
        times = m.actuator_dynprm[a, :3] * {"muscle": 1, "given": 0}.get(kind, (1, 0, 0))
        owner = row + k * (kind == "integrator")
        found.append(Activation(actuator=owner, dynamics=kind, times=times, range=bounds))
    return found


def _is_off(m: Any, a: int) -> bool:
    group = int(m.actuator_group[a])
    return is_disabled(m, "ACTUATION") or bool(group >= 0 and m.opt.disableactuator >> group & 1)


def read_actuators(m: Any, skipped: int) -> dict[str, Any]:
    """Fields of `RigidBodies`."""
    rows: dict[int, Actuator] = {}
    found: dict[str, list[Any]] = {k: [] for k in ("activations", "muscles", "motors", "gimbals")}
    spare = itertools.count(m.nu)
    for a in range(m.nactuator):
        row = int(m.actuator_ctrladr[a]) if m.actuator_ctrlnum[a] else next(spare)
        gain, own = _kinds(m, a)[0], _rows(m, a, skipped)
        motor = _motor(m, a, row) if gain in ("pid", "dcmotor") else None
        states = _activations(m, a, row, motor)
        if _is_off(m, a):
            own = [Actuator(name=x.name, transmission="none", ctrl_range=x.ctrl_range) for x in own]
            states = [state.replace(dynamics="given") for state in states]
        else:
            found["muscles"] += _muscles(m, a, row)
            found["motors"] += [motor] if motor else []
            found["gimbals"] += [Gimbal(actuator=row, by_quaternion=len(own) == 4)] * (
                gain == "so3"
            )
        rows |= enumerate(own, row)
        found["activations"] += states
    return found | {"actuators": [rows[row] for row in sorted(rows)]}
