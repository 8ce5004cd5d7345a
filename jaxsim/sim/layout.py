"""Which rows of a solver's arrays belong to which entity, or force field."""

from functools import cached_property

from ..errors import listing
from ..solvers.core.pytree import Static


class EntityLayout(Static):
    name: str
    solver: str
    form: str  # a digest of its structure: equal forms have interchangeable states
    spans: tuple[tuple[str, int, int], ...]  # a kind of row, such as "links"; its start and count

    def rows(self, kind: str) -> range:
        found = (range(start, start + count) for k, start, count in self.spans if k == kind)
        return next(found, range(0))


class Layout(Static):
    """Models and states carry this, so that an entity can find itself in either."""

    entities: tuple[EntityLayout, ...]

    @cached_property
    def by_name(self) -> dict[str, EntityLayout]:
        return {entity.name: entity for entity in self.entities}

    def difference(self, other: "Layout") -> str:
        """What `other` has that differs from this, as a phrase."""
        if list(self.by_name) != list(other.by_name):
            missing = [name for name in self.by_name if name not in other.by_name]
            extra = [name for name in other.by_name if name not in self.by_name]
            parts = [f"lacks the entities {listing(missing)}"] if missing else []
            parts += [f"has the extra entities {listing(extra)}"] if extra else []
            return " and ".join(parts) or f"has its entities in the order {listing(other.by_name)}"
        ours, theirs = next((a, b) for a, b in zip(self.entities, other.entities) if a != b)
        for (kind, _, count), (_, _, found) in zip(ours.spans, theirs.spans):
            if count != found:
                return f"has {found} {kind} in entity {ours.name!r}, not {count}"
        return f"has other joints or links, or is of another kind, in entity {ours.name!r}"
