"""Mounting one rigid entity on a link of another, as a gripper on an arm."""

from typing import Any

from ..assets.mounting import mounted
from ..description import EntityDescription, Mount
from ..errors import SceneError
from ..sim.values import as_array, is_traced, require
from .entity import Entity
from .world import World


def _checked(value: Any, size: int, what: str) -> Any:
    array = as_array(value, float, what)
    if is_traced(array) or array.shape != (size,):
        raise SceneError(f"{what} must be {size} plain numbers, but got {value!r}.")
    require(array, what)
    return array


class RigidMounting(Entity):
    links: list[Any]
    joints: list[Any]

    def attach(
        self, parent_entity: Any, parent_link_name: Any, pos: Any = None, quat: Any = None
    ) -> None:
        """Mount the base on a link of another entity. Both are then one kinematic tree.

        A free base loses its joint, and so its entries in `qpos` and `qvel`. The entity moves
        behind its parent in `scene.entities`. In a built scene, call `rebuild` afterwards: this
        entity then starts anew, with the parameters of its file.

        Args:
            parent_entity: A rigid entity of the same scene.
            parent_link_name: The name of one of its links, or its handle.
            pos: Where this entity's frame is in that link's. By default, its morph's `pos`.
            quat: The same for the orientation, as wxyz.
        """
        if not isinstance(parent_entity, RigidMounting):
            raise SceneError(f"parent_entity takes a rigid entity, but got {parent_entity!r}.")
        parent: Any = parent_entity
        for entity in (self, parent):
            if entity not in getattr(self.scene, "entities", ()):
                raise SceneError(f"Entity {entity.name!r} is not in this scene. Add it first.")
        body = self.desc.body
        if body.mount is not None:
            raise SceneError(
                f"Entity {self.name!r} is attached to {body.mount.entity!r} already. To move it "
                "there, use base_link.set_offset; else remove it, and add it again."
            )
        given = parent_link_name
        link = given if given in parent.links else parent.get_link(given)
        quat = _checked(body.quat if quat is None else quat, 4, "quat")
        if not quat.any():
            raise SceneError("quat is all zeros. No rotation is (1, 0, 0, 0).")
        mount = Mount(
            entity=parent.name,
            link=link.name,
            pos=_checked(body.pos if pos is None else pos, 3, "pos"),
            quat=quat,
        )
        self.scene._mount(self, self.desc.replace(body=mounted(self.name, body, mount)))

    def _become(self, desc: EntityDescription) -> None:
        """Take a new description, and keep the handles and the user data of what remains."""
        old, store = dict(vars(self)), self._world.user_data
        lost = len(self.joints) - len(desc.body.joints)
        for joint in self.joints[:lost]:
            joint.entity = type(self)(World(), self.desc)
        notes = {owner[1:]: store.pop(owner) for owner in list(store) if owner[0] == self.uid}
        for (part, index), data in notes.items():
            if part != "joints":
                store[desc.uid, part, index] = data
            elif index is not None and index >= lost:
                store[desc.uid, part, index - lost] = data
        type(self).__init__(self, self._world, desc)
        for kind in ("links", "joints", "geoms", "vgeoms"):
            kept = old[kind][lost if kind == "joints" else 0 :]
            for handle, fresh in zip(kept, getattr(self, kind)):
                vars(handle).update(vars(fresh))
            setattr(self, kind, kept)
        self.base_link = old["base_link"]
