"""Settling a scene's options: the user's, then those of its files, then the defaults."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

from ..description import EntityDescription
from ..errors import JaxsimWarning, SceneError
from ..options import SceneOptions


def resolve(options: SceneOptions, entities: Sequence[EntityDescription]) -> SceneOptions:
    groups: dict[str, Any] = dict(options)
    for group, own in groups.items():
        supplied: dict[str, tuple[Any, str]] = {}
        for entity in entities:
            for name, value in entity.file_options.get(group, {}).items():
                first, source = supplied.setdefault(name, (value, entity.name))
                if value != first and name not in own.model_fields_set:
                    raise SceneError(
                        f"The files of {source!r} and {entity.name!r} disagree on {name}: {first} "
                        f"and {value}. Choose with {type(own).__name__}({name}=)."
                    )
        groups[group] = own._with_defaults(**{name: value for name, (value, _) in supplied.items()})
    return SceneOptions(**groups)


def warn_of_imposed_flags(given: SceneOptions, entities: Sequence[EntityDescription]) -> None:
    """One file's flags hold for the whole scene, which the others' authors did not ask for."""
    rigid = [entity for entity in entities if entity.solver == "rigid"]
    moving = [e for e in rigid if e.body.joints and not e.file_options.get("rigid")]
    losers = {
        "enable_collision": [e for e in moving if any(geom.collides for geom in e.body.geoms)],
        "enable_joint_limit": [
            e for e in moving if any(math.isfinite(x) for j in e.body.joints for x in j.limit)
        ],
    }
    for flag, others in losers.items():
        files = [e for e in rigid if not e.file_options.get("rigid", {}).get(flag, True)]
        if files and others and flag not in given.rigid.model_fields_set:
            warnings.warn(
                f"The file of {files[0].name!r} turns {flag} off, and so it is off for "
                f"{others[0].name!r} too. Choose with RigidOptions({flag}=).",
                JaxsimWarning,
                stacklevel=4,
            )


def substeps(options: SceneOptions, solver: str) -> int | None:
    """The count of substeps that the options ask of a solver, if they do."""
    if solver == "kinematic":
        return None
    own = getattr(options, "rigid" if solver == "tool" else solver)
    count = own.substeps or 1
    if not math.isclose(own.dt * count, options.sim.dt, rel_tol=1e-6):
        raise SceneError(
            f"{type(own).__name__}(dt={own.dt}) times {count} substeps is not the scene's "
            f"dt={options.sim.dt}. Choose a dt that divides it, or set only substeps."
        )
    return int(count) if own.substeps else None
