"""The sensors of a compiled MJCF file."""

from typing import Any

import mujoco
import numpy as np

from ..description import FileSensor, Site
from ..solvers.geometry.shapes import ShapeType
from .mjcf_support import name_of, word

_KINDS = (
    *("accelerometer", "gyro", "velocimeter", "magnetometer", "touch", "force", "torque"),
    *("rangefinder", "jointpos", "jointvel", "ballquat", "ballangvel", "tendonpos", "tendonvel"),
    *("actuatorpos", "actuatorvel", "actuatorfrc", "jointactuatorfrc", "clock"),
    *("framepos", "framequat", "framexaxis", "frameyaxis", "framezaxis", "framelinvel"),
    *("frameangvel", "framelinacc", "frameangacc", "subtreecom", "subtreelinvel", "subtreeangmom"),
)
_SIZES = {"sphere": [0, 0, 0], "capsule": [0, 0, 1], "cylinder": [0, 0, 1]}


def _frame(m: Any, kind: int, i: int, skipped: int) -> Site | None:
    what = word(mujoco.mjtObj, kind)
    if what in ("site", "geom", "camera"):
        own = what.replace("camera", "cam")
        body, pos, quat = (getattr(m, f"{own}_{field}")[i] for field in ("bodyid", "pos", "quat"))
        return Site(name="", link=body - skipped, pos=pos, quat=quat)
    if what == "body":
        return Site(name="", link=i - skipped, pos=m.body_ipos[i], quat=m.body_iquat[i])
    return Site(name="", link=i - skipped) if what == "xbody" else None


def _sensor(m: Any, s: int, skipped: int) -> FileSensor | None:
    kind = word(mujoco.mjtSensor, m.sensor_type[s]).replace("jointactfrc", "jointactuatorfrc")
    target, i = word(mujoco.mjtObj, m.sensor_objtype[s]), int(m.sensor_objid[s])
    odd = (
        kind not in _KINDS
        or (kind == "rangefinder" and (target != "site" or m.sensor_intprm[s, 0] != 1))
        or (target == "actuator" and m.actuator_ctrlnum[i] != 1)
        or (target == "camera" and m.cam_mode[i] != mujoco.mjtCamLight.mjCAMLIGHT_FIXED)
        or (kind == "touch" and word(mujoco.mjtGeom, m.site_type[i]) == "mesh")
        or m.sensor_delay[s]
        or m.sensor_interval[s].any()
    )
    if odd:
        return None
    fields: dict[str, Any] = {"row": i}
    if target == "joint":
        fields["row"] = (m.jnt_qposadr if kind in ("jointpos", "ballquat") else m.jnt_dofadr)[i]
    elif target == "actuator":
        fields["row"] = m.actuator_ctrladr[i]
    elif kind == "magnetometer":
        fields["numbers"] = m.opt.magnetic
    elif kind == "touch":
        shape = word(mujoco.mjtGeom, m.site_type[i])
        size = m.site_size[i, _SIZES.get(shape, [0, 1, 2])]
        fields["numbers"] = np.append(ShapeType[shape.upper()], size)
    return FileSensor(
        name=name_of(m, "sensor", s),
        kind=kind,
        size=m.sensor_dim[s],
        frame=_frame(m, m.sensor_objtype[s], i, skipped),
        reference=_frame(m, m.sensor_reftype[s], m.sensor_refid[s], skipped),
        cutoff=m.sensor_cutoff[s],
        **fields,
    )


def read_sensors(m: Any, skipped: int) -> tuple[list[FileSensor], list[str]]:
    """Those that can be read, and the names of the rest."""
    found = [_sensor(m, s, skipped) for s in range(m.nsensor)]
    rest = [name_of(m, "sensor", s) for s, own in enumerate(found) if own is None]
    return [own for own in found if own is not None], rest
