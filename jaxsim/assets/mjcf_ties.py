"""What ties the bodies of a compiled MJCF file together: sites, tendons and equalities."""

from collections.abc import Iterator, Mapping
from typing import Any

import mujoco
import numpy as np

from ..description import UNBOUNDED, Softness
from ..description.mechanisms import Coupling, Site, Strand, Tendon, TendonCoupling, Weld
from .mjcf_support import name_of, word


def _equalities(m: Any, *kinds: str) -> list[int]:
    return [e for e in range(m.neq) if word(mujoco.mjtEq, m.eq_type[e]) in kinds]


def _by_sites(m: Any, e: int) -> bool:
    return bool(m.eq_objtype[e] == mujoco.mjtObj.mjOBJ_SITE)


def anchors_to_world(m: Any) -> bool:
    welds = [e for e in _equalities(m, "connect", "weld") if not _by_sites(m, e)]
    return 0 in m.site_bodyid or 0 in m.eq_obj1id[welds] or 0 in m.eq_obj2id[welds]


def _tendon(m: Any, t: int) -> Tendon:
    low, high = m.tendon_lengthspring[t]
    is_spatial = word(mujoco.mjtWrap, m.wrap_type[m.tendon_adr[t]]) != "joint"
    return Tendon(
        name=name_of(m, "tendon", t),
        stiffness=np.append(m.tendon_stiffness[t], m.tendon_stiffnesspoly[t]),
        damping=np.append(m.tendon_damping[t], m.tendon_dampingpoly[t]),
        slack=m.tendon_lengthspring[t],
        is_cable=is_spatial and low == 0 < high,
        armature=m.tendon_armature[t],
        frictionloss=m.tendon_frictionloss[t],
        friction_softness=Softness(solref=m.tendon_solref_fri[t], solimp=m.tendon_solimp_fri[t]),
        limit=m.tendon_range[t] if m.tendon_limited[t] else UNBOUNDED,
        limit_margin=m.tendon_margin[t],
        limit_softness=Softness(solref=m.tendon_solref_lim[t], solimp=m.tendon_solimp_lim[t]),
        actuator_force_range=m.tendon_actfrcrange[t] if m.tendon_actfrclimited[t] else UNBOUNDED,
    )


def _obstacle(m: Any, at_rest: Any, w: int, geom_rows: Mapping[int, int]) -> dict[str, Any]:
    g, side = m.wrap_objid[w], round(m.wrap_prm[w])
    offset = at_rest.geom_xmat[g].reshape(3, 3).T @ (at_rest.site_xpos[side] - at_rest.geom_xpos[g])
    if word(mujoco.mjtWrap, m.wrap_type[w]) == "cylinder":
        offset = offset[:2]
    through = side >= 0 and np.linalg.norm(offset) < m.geom_size[g, 0]
    return {"geom": geom_rows[g], "side": side, "through": through}


def _strands(m: Any, at_rest: Any, t: int, geom_rows: Mapping[int, int]) -> Iterator[Strand]:
    weight, last = 1.0, None
    obstacle: dict[str, Any] = {}
    for w in range(m.tendon_adr[t], m.tendon_adr[t] + m.tendon_num[t]):
        match word(mujoco.mjtWrap, m.wrap_type[w]):
            case "joint":
                yield Strand(tendon=t, joint=m.wrap_objid[w], weight=m.wrap_prm[w])
            case "pulley":
                weight, last = 1 / m.wrap_prm[w], None
            case "site":
                if last is not None:
                    ends = {"first": last, "second": m.wrap_objid[w]}
                    yield Strand(tendon=t, weight=weight, **ends, **obstacle)
                last, obstacle = m.wrap_objid[w], {}
            case _:
                obstacle = _obstacle(m, at_rest, w, geom_rows)


def _common(m: Any, e: int) -> dict[str, Any]:
    softness = Softness(solref=m.eq_solref[e], solimp=m.eq_solimp[e])
    return {"name": name_of(m, "equality", e), "active": m.eq_active0[e], "softness": softness}


def _coupling(cls: Any, m: Any, e: int) -> Any:
    ends = {"follower": m.eq_obj1id[e], "leader": m.eq_obj2id[e]}
    return cls(coefficients=m.eq_data[e, :5], **ends, **_common(m, e))


def _weld(m: Any, e: int, skipped: int) -> Weld:
    data, ends = m.eq_data[e], {"first": m.eq_obj1id[e], "second": m.eq_obj2id[e]}
    turns = word(mujoco.mjtEq, m.eq_type[e]) == "weld"
    if _by_sites(m, e):
        frames = {f"{k}_pos": m.site_pos[s] for k, s in ends.items()}
        frames |= {f"{k}_quat": m.site_quat[s] for k, s in ends.items()}
        ends = {k: m.site_bodyid[s] for k, s in ends.items()}
    elif turns:
        frames = {"first_pos": data[3:6], "first_quat": data[6:10], "second_pos": data[:3]}
    else:
        frames = {"first_pos": data[:3], "second_pos": data[3:6]}
    links = {k: b - skipped for k, b in ends.items()}
    return Weld(torque_scale=data[10] * turns, **links, **frames, **_common(m, e))


def read_ties(m: Any, geom_rows: Mapping[int, int], skipped: int) -> dict[str, Any]:
    """Fields of `RigidBodies`. `geom_rows` gives the row there of each of the file's geoms."""
    at_rest = mujoco.MjData(m) if m.ntendon else None
    if at_rest is not None:
        mujoco.mj_kinematics(m, at_rest)
    return {
        "sites": [
            Site(
                name=name_of(m, "site", s),
                link=m.site_bodyid[s] - skipped,
                pos=m.site_pos[s],
                quat=m.site_quat[s],
            )
            for s in range(m.nsite)
        ],
        "tendons": [_tendon(m, t) for t in range(m.ntendon)],
        "strands": [s for t in range(m.ntendon) for s in _strands(m, at_rest, t, geom_rows)],
        "couplings": [_coupling(Coupling, m, e) for e in _equalities(m, "joint")],
        "tendon_couplings": [_coupling(TendonCoupling, m, e) for e in _equalities(m, "tendon")],
        "welds": [_weld(m, e, skipped) for e in _equalities(m, "connect", "weld")],
    }
