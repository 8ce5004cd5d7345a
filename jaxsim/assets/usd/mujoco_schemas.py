"""The `mjc:` attributes with which a stage keeps a MuJoCo model's parameters."""

import math
from typing import Any

import numpy as np

from ...description import UNBOUNDED, Actuator, Joint, Range, Softness
from ...solvers.rigid.topology import JointType
from .stage import Prim, Stage, below, schemas

_INTEGRATORS = ("euler", "rk4", "implicit", "implicitfast")
_USUAL = Softness()


def softness(stage: Stage, prim: Prim, suffix: str = "", default: Softness = _USUAL) -> Softness:
    return Softness(
        solref=stage.numbers(prim, f"mjc:solref{suffix}", default.solref),
        solimp=stage.numbers(prim, f"mjc:solimp{suffix}", default.solimp),
    )


def _range(stage: Stage, prim: Prim, name: str, switch: str, unit: float = 1.0) -> Range:
    low, high = (stage.number(prim, f"mjc:{name}:{end}") * unit for end in ("min", "max"))
    limited = stage.word(prim, f"mjc:{switch}", "auto", ("auto", "true", "false"))
    if limited == "false" or (limited == "auto" and low == high == 0):
        return UNBOUNDED
    if low >= high:
        raise stage.error(prim, f"mjc:{name}:min is not below its max. Correct them.")
    return low, high


def contact(stage: Stage, collider: Prim, material: Prim | None) -> dict[str, Any]:
    """Fields of a geom."""
    condim = stage.number(collider, "mjc:condim", 3)
    if condim not in (1, 3, 4, 6):
        raise stage.error(collider, f"mjc:condim is {condim:g}. Use 1, 3, 4 or 6.")
    fields = {
        "frictional": condim > 1,
        "condim": max(int(condim), 3),
        "priority": int(stage.number(collider, "mjc:priority")),
        "margin": stage.amount(collider, "mjc:margin") * stage.metre,
        "gap": stage.amount(collider, "mjc:gap") * stage.metre,
        "softness": softness(stage, collider),
    }
    for kind, default in (("torsional", 0.005), ("rolling", 0.0001)) if material else ():
        name = stage.first(material, f"newton:{kind}Friction", f"mjc:{kind}friction")
        length = stage.amount(material, name, default / stage.metre) * stage.metre
        fields[f"{kind}_friction"] = length * (condim > 3)
    return fields


def masks(stage: Stage, collider: Prim) -> tuple[int, int]:
    contype, conaffinity = (stage.number(collider, f"mjc:con{w}", 1) for w in ("type", "affinity"))
    return int(contype) % 2**32, int(conaffinity) % 2**32


def _angle(stage: Stage) -> float:
    """The unit of `mjc:ref` and `mjc:springref`."""
    scenes = [prim for prim in below(stage.top) if prim.GetTypeName() == "PhysicsScene"]
    word = stage.word(next(iter(scenes), stage.top), "mjc:compiler:angle", "", ("degree", "radian"))
    return 1.0 if word == "radian" else math.pi / 180


def joint(stage: Stage, prim: Prim, own: Joint, effort: float) -> Joint:
    places = np.array(
        [stage.number(prim, f"mjc:{name}") for name in ("ref", "springref", "margin")]
    )
    if own.type == JointType.SLIDE:
        places *= stage.metre
    elif places[:2].any():
        places[:2] *= _angle(stage) * (own.type == JointType.HINGE)
    return own.replace(
        reference=places[0],
        spring_reference=places[1],
        limit_margin=places[2],
        limit_softness=softness(stage, prim, "limit"),
        friction_softness=softness(stage, prim, "friction"),
        actuator_force_range=_range(stage, prim, "actuatorfrcrange", "actuatorfrclimited", effort),
    )


def is_affine(stage: Stage, prim: Prim) -> bool:
    """Whether an actuator acts on a hinge or slide, linearly, and with no state of its own."""
    targets = [own.GetTypeName() for own in stage.targets(prim, "mjc:target", required=False)]
    return (
        targets in (["PhysicsRevoluteJoint"], ["PhysicsPrismaticJoint"])
        and stage.raw(prim, "mjc:dynType") in (None, "none")
        and stage.raw(prim, "mjc:gainType") in (None, "fixed", "affine")
        and stage.raw(prim, "mjc:biasType") in (None, "none", "affine")
    )


def actuator(stage: Stage, prim: Prim, name: str, row: int) -> Actuator:
    if (stage.metre, stage.kilogram) != (1, 1):
        raise stage.error(prim, "an MjcActuator needs a stage in metres and kilograms.")
    varies, biased = (stage.raw(prim, f"mjc:{term}Type") == "affine" for term in ("gain", "bias"))
    bias = stage.numbers(prim, "mjc:biasPrm", np.zeros(10))[:3] * biased
    if bias[2] > 0:
        raise stage.error(prim, "mjc:biasPrm gives a damping ratio. Give minus the damping itself.")
    return Actuator(
        name=name,
        joint=row,
        gear=stage.numbers(prim, "mjc:gear", np.eye(6)[0]),
        gain=stage.numbers(prim, "mjc:gainPrm", np.eye(10)[0])[:3] * (1, varies, varies),
        bias=bias,
        ctrl_range=_range(stage, prim, "ctrlRange", "ctrlLimited"),
        force_range=_range(stage, prim, "forceRange", "forceLimited"),
        wraps=False,
    )


def rigid_options(stage: Stage, scene: Prim) -> dict[str, Any]:
    if "MjcSceneAPI" not in schemas(scene):
        return {}
    impratio = stage.amount(scene, "mjc:option:impratio", 1.0)
    if not impratio:
        raise stage.error(scene, "mjc:option:impratio is zero. Make it positive.")
    return {
        "contact_model": "mujoco",
        "integrator": stage.word(scene, "mjc:option:integrator", "euler", _INTEGRATORS),
        "cone": stage.word(scene, "mjc:option:cone", "pyramidal", ("pyramidal", "elliptic")),
        "impratio": impratio,
        "enable_collision": stage.flag(scene, "mjc:flag:contact", True),
        "enable_joint_limit": stage.flag(scene, "mjc:flag:limit", True),
    }
