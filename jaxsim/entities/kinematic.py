"""The handle on a ghost: links and joints that are posed, and have no physics."""

from ..description import EntityDescription
from .entity import find
from .rigid_ik import InverseKinematics
from .rigid_parts import KinematicJoint, KinematicLink, RigidVisGeom
from .rigid_pose import JointPositions
from .world import World


class KinematicEntity(JointPositions, InverseKinematics):
    """A shape or a robot for display. It stays as it is posed, and touches nothing."""

    def __init__(self, world: World, desc: EntityDescription) -> None:
        super().__init__(world, desc)
        body = desc.body
        self.links = [KinematicLink(self, i) for i in range(len(body.links))]
        self.joints = [KinematicJoint(self, i) for i in range(len(body.joints))]
        self.vgeoms = [RigidVisGeom(self, i) for i in range(len(body.vgeoms))]
        self.base_link = self.links[body.base]
        self.n_links, self.n_joints = len(self.links), len(self.joints)
        self.n_qs, self.n_dofs = body.topology.n_qs, body.topology.n_dofs

    def get_link(self, name: str) -> KinematicLink:
        return find(self.links, name, "link", f"entity {self.name!r}")

    def get_joint(self, name: str) -> KinematicJoint:
        return find(self.joints, name, "joint", f"entity {self.name!r}")
