"""The <option> of a compiled MJCF file.

A flag that switches something off is applied to the file's own numbers, and so leaves other
entities alone. The rest become options of the scene.
"""

from typing import Any

import mujoco

from .mjcf_support import is_disabled, word


def _override(m: Any) -> None:
    option = m.opt
    m.geom_margin[:], m.pair_margin[:] = option.o_margin / 2, option.o_margin
    m.geom_solref[:], m.pair_solref[:] = option.o_solref, option.o_solref
    m.pair_solreffriction[:] = 0.0
    m.geom_solimp[:], m.pair_solimp[:] = option.o_solimp, option.o_solimp
    m.geom_friction[:], m.pair_friction[:] = option.o_friction[[0, 2, 3]], option.o_friction


def apply_flags(m: Any) -> None:
    """Change the model so that it has no need of its flags."""
    passive = is_disabled(m, "SPRING") and is_disabled(m, "DAMPER")
    springs = "jnt_stiffness", "jnt_stiffnesspoly", "tendon_stiffness", "tendon_stiffnesspoly"
    dampers = [f"{k}_damping{p}" for k in ("dof", "tendon", "actuator") for p in ("", "poly")]
    for off, names in (
        (is_disabled(m, "SPRING"), springs),
        (is_disabled(m, "DAMPER"), dampers),
        (passive or is_disabled(m, "GRAVITY"), ["body_gravcomp"]),
        (is_disabled(m, "FRICTIONLOSS", "CONSTRAINT"), ["dof_frictionloss", "tendon_frictionloss"]),
        (is_disabled(m, "EQUALITY", "CONSTRAINT"), ["eq_active0"]),
        (is_disabled(m, "CLAMPCTRL"), ["actuator_ctrllimited"]),
    ):
        for name in names if off else ():
            getattr(m, name)[:] = 0
    if is_disabled(m, "ACTUATION"):  # which also stops the gravcomp that actuators supply
        m.jnt_actfrclimited[:], m.jnt_actfrcrange[:] = True, 0.0
    if passive:
        m.opt.density = m.opt.viscosity = 0.0
    if m.opt.enableflags & int(mujoco.mjtEnableBit.mjENBL_OVERRIDE):
        _override(m)


def read_options(m: Any) -> dict[str, dict[str, Any]]:
    option, integrator = m.opt, word(mujoco.mjtIntegrator, m.opt.integrator)
    gravity = (0.0, 0.0, 0.0) if is_disabled(m, "GRAVITY") else tuple(option.gravity.tolist())
    is_explicit = integrator == "euler" and is_disabled(m, "EULERDAMP")
    return {
        "sim": {"dt": option.timestep, "gravity": gravity},
        "rigid": {
            "contact_model": "mujoco",
            "integrator": "symplectic" if is_explicit else integrator,
            "cone": word(mujoco.mjtCone, option.cone),
            "impratio": option.impratio,
            "friction_mixing": word(mujoco.mjtFricMix, option.fricmix),
            "softness_mixing": word(mujoco.mjtSolMix, option.solmix),
            "noslip_iterations": option.noslip_iterations,
            "safe_softness": not is_disabled(m, "REFSAFE"),
            "fluid_density": option.density,
            "fluid_viscosity": option.viscosity,
            "wind": tuple(option.wind.tolist()),
            "enable_collision": not is_disabled(m, "CONTACT", "CONSTRAINT"),
            "enable_joint_limit": not is_disabled(m, "LIMIT", "CONSTRAINT"),
        },
    }
