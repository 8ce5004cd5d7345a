"""Settling a scene's options: the user's, then those of its files, then the defaults."""

import math
from collections.abc import Sequence
from typing import Any

from ..description import EntityDescription
from ..errors import SceneError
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
        groups[group] = own.with_defaults(**{name: value for name, (value, _) in supplied.items()})
    return SceneOptions(**groups)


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
