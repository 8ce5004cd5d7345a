"""What the entities of all solvers have in common."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

import jax

from ..description import EntityDescription
from ..errors import SceneError, suggestion
from ..materials import Material
from ..morphs import Morph
from ..sim.model import Model
from ..sim.solvers import row_kind
from ..sim.state import SimState
from ..surfaces import Surface
from .access import Access, Rows, assign, shape_of
from .user_data import HasUserData, Owner, UserData
from .world import World


class _Named(Protocol):
    @property
    def name(self) -> str: ...


Named = TypeVar("Named", bound=_Named)


def find(items: Sequence[Named], name: str, kind: str, place: str) -> Named:
    """The item with this name, or an error that offers the nearest."""
    for item in items:
        if item.name == name:
            return item
    hint = suggestion(name, (item.name for item in items))
    raise SceneError(f"There is no {kind} {name!r} in {place}. {hint}")


def get_rows(access: Access, rows_of: Callable[[str], Rows]) -> Any:
    """The solver's state, cut down to some rows of each kind. What has no rows is None."""

    def own(path: tuple[Any, ...], leaf: Any) -> Any:
        kind = row_kind(access.solver, path)
        return access.select(leaf, rows_of(kind)) if kind else None

    return jax.tree.map_with_path(own, access.part)


def set_rows(access: Access, rows_of: Callable[[str], Rows], values: Any) -> Any:
    """Put back what `get_rows` gave."""
    if type(values) is not type(access.part):
        raise SceneError(f"Pass what get_state() returned, not {type(values).__name__}.")
    axis = access.state.status.ndim
    given = dict(jax.tree.leaves_with_path(values))

    def put(path: tuple[Any, ...], leaf: Any) -> Any:
        kind, new = row_kind(access.solver, path), given.get(path)
        if not kind or not shape_of(rows := rows_of(kind))[0]:
            return leaf
        shape = shape_of(rows) + leaf.shape[axis + 1 :]
        return assign(leaf, rows, access.value(new, shape, path[-1].name, dtype=leaf.dtype), axis)

    return access.commit(jax.tree.map_with_path(put, access.part))


def _entity_of(scene: Any, uid: str) -> Any:
    return scene.get_entity(uid=uid)


def _detached(cls: Any, desc: EntityDescription) -> Any:
    return cls(World(), desc)


def _part_of(entity: Any, kind: str, index: int) -> Any:
    return getattr(entity, kind)[index]


class Entity(HasUserData):
    """A handle on one entity. Its accessors follow the rule in `access.py`."""

    def __init__(self, world: World, desc: EntityDescription) -> None:
        self._world = world
        self.desc = desc

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy belongs to a copy of the scene, which all handles copied with it share."""
        if self.scene is None or self not in self.scene.entities:
            return _detached, (type(self), self.desc)
        return _entity_of, (self.scene, self.uid)

    def _user_data_place(self) -> tuple[dict[Owner, UserData], Owner]:
        return self._world.user_data, (self.uid, None, None)

    @property
    def scene(self) -> Any:
        return self._world.scene

    @property
    def idx(self) -> int:
        """Its place in `scene.entities`."""
        if self.scene is None or self not in self.scene.entities:
            raise SceneError(f"Entity {self.name!r} was removed from its scene, so it has no idx.")
        return int(self.scene.entities.index(self))

    @property
    def name(self) -> str:
        return self.desc.name

    @property
    def uid(self) -> str:
        return self.desc.uid

    @property
    def morph(self) -> Morph:
        return self.desc.morph

    @property
    def material(self) -> Material:
        return self.desc.material

    @property
    def surface(self) -> Surface | None:
        return self.desc.surface

    def _access(self, envs_idx: Any, state: SimState | None, model: Model | None) -> Access:
        return Access(self._world, self.desc, envs_idx, state, model)

    def get_state(
        self, envs_idx: Any = None, *, state: SimState | None = None, model: Model | None = None
    ) -> Any:
        """The solver's state, cut down to this entity's rows. What all of them share is None."""
        access = self._access(envs_idx, state, model)
        return get_rows(access, access.rows)

    def set_state(
        self,
        entity_state: Any,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Any:
        """Put back what `get_state` gave. Other entities, and time, are left alone."""
        access = self._access(envs_idx, state, model)
        return set_rows(access, access.rows, entity_state)


class Part(HasUserData):
    """A handle on one row of an entity: a link, a joint or a geom."""

    kind: str

    def __init__(self, entity: Any, idx_local: int) -> None:
        self.entity = entity
        self.idx_local = idx_local
        self.desc = getattr(entity.desc.body, self.kind)[idx_local]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.entity.name}/{self.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _part_of, (self.entity, self.kind, self.idx_local)

    def _user_data_place(self) -> tuple[dict[Owner, UserData], Owner]:
        return self.entity._world.user_data, (self.entity.uid, self.kind, self.idx_local)

    @property
    def idx(self) -> int:
        """Its place among the parts of its kind in its solver. Tools count as rigid entities."""
        index, solver = self.entity.idx, self.entity.desc.solver
        bodies = [
            e.desc.body for e in self.entity.scene.entities[:index] if e.desc.solver == solver
        ]
        return sum(len(getattr(body, self.kind)) for body in bodies) + self.idx_local

    @property
    def name(self) -> str:
        return str(self.desc.name)

    def _access(self, envs_idx: Any, state: SimState | None, model: Model | None) -> Access:
        return Access(self.entity._world, self.entity.desc, envs_idx, state, model)

    def _row(self, access: Access) -> int:
        return access.row(self.kind, self.idx_local)
