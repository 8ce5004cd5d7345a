"""Data functions for `Scene.add_recorder`."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from ..entities.entity import Entity
from ..entities.rigid import RigidEntity
from ..entities.rigid_contact import RigidContact
from ..entities.rigid_parts import SolidLink
from ..errors import SceneError
from ..sim.contacts import rigid_contacts
from .kinds import chosen_envs
from .samples import Rows


def _several(items: Any) -> list[Any]:
    return list(items) if isinstance(items, list | tuple | set) else [items]


def _rigid_entities(scene: Any, chosen: Any, kind: type[Entity] = RigidEntity) -> list[Any]:
    found = [
        scene.get_entity(item.name if isinstance(item, Entity) else item)
        for item in _several(chosen)
    ]
    for entity in found:
        if not isinstance(entity, kind):
            raise SceneError(f"Entity {entity.name!r} is not rigid. Log its own getters instead.")
    return found


def _envs(scene: Any, envs_idx: Any) -> np.ndarray:
    envs = chosen_envs(envs_idx, scene.n_envs or None)
    return np.arange(max(scene.n_envs, 1)) if envs is None else envs


def _present(scene: Any, chosen: list[RigidEntity] | None) -> list[RigidEntity]:
    entities = scene.rigid_solver.entities
    return list(entities) if chosen is None else [e for e in chosen if e in entities]


def joint_states(
    scene: Any, entities: Any = None, *, max_joints: int | None = None, envs_idx: Any = None
) -> Callable[[], Rows]:
    """A data function with a row for each degree of freedom, in each environment.

    Its columns are `env`, `entity`, `joint`, `dof` (within the joint), `position` (as
    `get_dofs_position`), `velocity`, and `force` (as `get_dofs_control_force`).

    Args:
        scene: The scene to read.
        entities: Handles or names. By default, all rigid entities.
        max_joints: Log only this many joints of each entity, from its first.
        envs_idx: The environments to log. By default, all.
    """
    if max_joints is not None and not (isinstance(max_joints, int | np.integer) and max_joints > 0):
        raise SceneError(f"max_joints must be a positive integer, but got {max_joints!r}.")
    chosen = None if entities is None else _rigid_entities(scene, entities)

    @jax.jit
    def read(model: Any, state: Any) -> list[list[jax.Array]]:
        return [
            [get(model=model, state=state) for get in getters]
            for e in scene.rigid_solver.entities
            for getters in [(e.get_dofs_position, e.get_dofs_velocity, e.get_dofs_control_force)]
            if e.n_dofs and e in _present(scene, chosen)
        ]

    def joint_rows() -> Rows:
        envs, wanted = _envs(scene, envs_idx), _present(scene, chosen)
        jointed = [e for e in scene.rigid_solver.entities if e.n_dofs and e in wanted]
        labels: list[tuple[str, str, int]] = []
        blocks = [np.zeros((3, len(envs), 0), scene.model.dt.dtype)]
        for entity, values in zip(jointed, read(scene.model, scene.get_state())):
            own = [
                (entity.name, j.name, k)
                for j in entity.joints[:max_joints]
                for k in range(j.n_dofs)
            ]
            labels += own
            blocks.append(np.array(values).reshape(3, -1, entity.n_dofs)[:, envs, : len(own)])
        position, velocity, force = np.concatenate(blocks, axis=2).reshape(3, -1)
        names: dict[str, Any] = {
            name: np.tile(np.array([label[i] for label in labels], kind), len(envs))
            for i, (name, kind) in enumerate((("entity", str), ("joint", str), ("dof", int)))
        }
        env = envs.repeat(len(labels))
        return Rows(env=env, **names, position=position, velocity=velocity, force=force)

    return joint_rows


def _side(scene: Any, entity: Any, link: Any) -> Callable[[SolidLink], bool]:
    """Whether a link is among those that `entity` and `link` choose."""
    entities = None if entity is None else _rigid_entities(scene, entity, RigidContact)
    if link is None:
        return lambda other: entities is None or other.entity in entities
    links = set()
    for item in _several(link):
        if isinstance(item, SolidLink):
            links.add(scene.get_entity(item.entity.name).get_link(item.name))
        elif entities is not None and len(entities) == 1:
            links.add(entities[0].get_link(item))
        else:
            raise SceneError(f"For the link {item!r}, name one entity too, or pass its handle.")
    return lambda other: other in links and (entities is None or other.entity in entities)


def contact_points(
    scene: Any,
    entity: Any = None,
    link: Any = None,
    *,
    with_entity: Any = None,
    with_link: Any = None,
    envs_idx: Any = None,
) -> Callable[[], Rows]:
    """A data function with a row for each rigid contact between a side a and a side b.

    Its columns are `env`, `entity_a`, `link_a`, `entity_b`, `link_b`, `position`, `normal` (from b
    to a), `depth`, `force` (on a) and `normal_force`. Vectors are in the world. The force is the
    one that the next step would start with, under the current controls.

    Args:
        scene: The scene to read.
        entity: Handles or names that side a must be among. By default, any.
        link: The same for its link. A name needs one `entity`.
        with_entity: The same for side b.
        with_link: The same for side b.
        envs_idx: The environments to log. By default, all.
    """
    sides = _side(scene, entity, link), _side(scene, with_entity, with_link)

    def contact_rows() -> Rows:
        envs, real = _envs(scene, envs_idx), scene.model.dt.dtype
        links = [geom.link for e in scene.entities if e.desc.solver == "rigid" for geom in e.geoms]
        env, geoms, depth = np.zeros(0, int), np.zeros((0, 2), int), np.zeros(0, real)
        position = normal = force = np.zeros((0, 3), real)
        if (report := rigid_contacts(scene.model, scene.get_state())[0]).active.size:
            found = jax.tree.map(lambda x: np.asarray(x if scene.n_envs else x[None])[envs], report)
            is_a, is_b = (np.array([side(x) for x in links])[found.geoms] for side in sides)
            # The report's vectors are for the second geom, so that is side a wherever it can be.
            second = is_a[..., 1] & is_b[..., 0]
            kept = found.active & (second | (is_a[..., 0] & is_b[..., 1]))
            env, depth, position = envs[np.nonzero(kept)[0]], found.depth[kept], found.point[kept]
            second = second[kept][:, None]
            geoms = np.where(second, found.geoms[kept, ::-1], found.geoms[kept])
            normal, force = (
                np.where(second, x[kept], 0 - x[kept]) for x in (found.normal, found.force)
            )
        rows = Rows(env=env)
        for side, column in zip("ab", geoms.T):
            rows[f"entity_{side}"] = np.array([links[g].entity.name for g in column], str)
            rows[f"link_{side}"] = np.array([links[g].name for g in column], str)
        rows.update(position=position, normal=normal, depth=depth, force=force)
        rows["normal_force"] = np.sum(force * normal, axis=1)
        return rows

    return contact_rows
