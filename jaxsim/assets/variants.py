"""One entity that is a different body in different environments."""

from collections.abc import Sequence

import numpy as np

from ..description import EntityDescription, RigidBodies, Variant
from ..errors import SceneError


def combined(variants: Sequence[EntityDescription]) -> EntityDescription:
    """The first, with the shapes of all on its link. Each shape tells which variant it is of."""
    first = variants[0]
    for k, own in enumerate(variants):
        what = f"Variant {k} of {first.name!r}, {type(own.morph).__name__},"
        if own.solver != "rigid":
            raise SceneError("Only a rigid entity can have variants. Pass one morph.")
        body = own.body
        if len(body.links) != 1 or any(joint.n_dofs != 6 for joint in body.topology.joint_type):
            raise SceneError(f"{what} must be one link, free or fixed. Add it as its own entity.")
        if body.actuators or body.contact_pairs or not body.geoms:
            raise SceneError(f"{what} must have shapes, and no actuators or contact pairs.")
        if any(geom.type.is_ground for geom in body.geoms):
            raise SceneError(f"{what} is ground, which has no variants. Add it as its own entity.")
        shared = ("collision", "contype", "conaffinity")
        apart = [name for name in shared if getattr(own.morph, name) != getattr(first.morph, name)]
        if body.topology.n_dofs != first.body.topology.n_dofs:
            apart.append("fixed")
        elif [j.replace(name="") for j in body.joints] != [
            j.replace(name="") for j in first.body.joints
        ]:
            apart.append("the parameters of its joint")
        if own.file_options != first.file_options:
            apart.append("the options of its file")
        if apart:
            raise SceneError(f"{what} differs from the first in {apart[0]}. Make them the same.")
    shapes = {
        kind: [
            shape.replace(name=f"{shape.name}_variant_{k}", variant=k)
            for k, own in enumerate(variants)
            for shape in getattr(own.body, kind)
        ]
        for kind in ("geoms", "vgeoms")
    }
    bodies = [Variant(link=v.body.links[0], pos=v.body.pos, quat=v.body.quat) for v in variants]
    return first.replace(body=first.body.replace(variants=bodies, **shapes))


def as_variant(body: RigidBodies, k: int) -> RigidBodies:
    """With the link and the pose of one variant."""
    variant = body.variants[k]
    return body.replace(links=[variant.link], pos=variant.pos, quat=variant.quat)


def assignment(n_variants: int, n_envs: int) -> np.ndarray:
    """The variant of each environment: runs of about equal length, in order."""
    runs = np.array_split(np.arange(n_envs), n_variants)
    return np.repeat(np.arange(n_variants), [len(run) for run in runs])
