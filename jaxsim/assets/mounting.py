"""An entity's bodies as they are when its base is attached to a link of another."""

from ..description import Mount, RigidBodies
from ..errors import SceneError
from ..solvers.rigid.topology import JointType
from .rotations import multiply, to_matrix


def _without_first_joint(name: str, body: RigidBodies) -> RigidBodies:
    """That joint is the free one of the base."""
    none = dict.fromkeys(RigidBodies.ROWS, 0)
    rows = {kind: getattr(body, kind) for kind in RigidBodies.ROWS} | {"joints": body.joints[1:]}
    moved = {
        kind: [row._shifted(none | {"joints": -1}) for row in own] for kind, own in rows.items()
    }
    back = {kind: tuple(row._shifted(none | {"joints": 1}) for row in moved[kind]) for kind in rows}
    first = body.joints[0]
    if (first.type, first.link) != (JointType.FREE, body.base) or back != rows:
        raise SceneError(
            f"The free joint of entity {name!r} cannot be taken out: something acts on it, or it "
            "is not the first joint. Remove it from the file, or add the entity with fixed=True."
        )
    keys = [key.replace(qpos=key.qpos[7:], qvel=key.qvel[6:]) for key in body.keyframes]
    lost = {"jointpos": 7, "ballquat": 7, "jointvel": 6, "ballangvel": 6, "jointactuatorfrc": 6}
    sensors = [own.replace(row=own.row - lost.get(own.kind, 0)) for own in body.sensors]
    return body.replace(**moved, keyframes=keys, sensors=sensors)


def mounted(name: str, body: RigidBodies, mount: Mount) -> RigidBodies:
    """A free base loses its joint. Other trees of the entity stay in the world."""
    if body.variants:
        raise SceneError(f"Entity {name!r} has variants, so it cannot be attached. Add one morph.")
    if any(g.type.is_ground and body.topology.ancestors[g.link, body.base] for g in body.geoms):
        raise SceneError(f"Entity {name!r} is ground, which cannot move. Attach a Box or a Mesh.")
    if body.base in body.topology.free_links:
        body = _without_first_joint(name, body)
    links, base = list(body.links), body.links[body.base]
    links[body.base] = base.replace(
        pos=mount.pos + to_matrix(mount.quat) @ base.pos, quat=multiply(mount.quat, base.quat)
    )
    keys = [k.replace(mocap=[m for m in k.mocap if m[0] != body.base]) for k in body.keyframes]
    return body.replace(links=links, keyframes=keys, mount=mount)
