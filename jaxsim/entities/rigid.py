"""The handle on a rigid or articulated entity."""

import numpy as np

from ..assets.variants import assignment
from ..description import EntityDescription
from .entity import Entity, find
from .rigid_contact import RigidContact
from .rigid_control import RigidControl
from .rigid_dynamics import RigidDynamics
from .rigid_geom import RigidGeom
from .rigid_ik import InverseKinematics
from .rigid_inertia import LinkInertias
from .rigid_mechanisms import RigidMechanisms
from .rigid_motion import RigidMotion
from .rigid_mounting import RigidMounting
from .rigid_parameters import RigidParameters
from .rigid_parts import RigidJoint, RigidLink, RigidVisGeom
from .rigid_planning import RigidPlanning
from .world import World


class HasVariants(Entity):
    """An entity that may be a different body in each environment."""

    @property
    def variants_idx(self) -> np.ndarray:
        """Which of the morphs that it was added with each environment has. Needs a built scene."""
        n_envs = self._world.state.n_envs
        which = assignment(len(self.desc.body.variants) or 1, n_envs or 1)
        return which if n_envs else which.reshape(())


class RigidEntity(
    RigidMotion,
    InverseKinematics,
    RigidPlanning,
    RigidMounting,
    RigidDynamics,
    RigidControl,
    RigidMechanisms,
    RigidParameters,
    LinkInertias,
    RigidContact,
    HasVariants,
):
    """One body, one robot, or all bodies of an MJCF file."""

    def __init__(self, world: World, desc: EntityDescription) -> None:
        super().__init__(world, desc)
        body = desc.body
        self.links = [RigidLink(self, i) for i in range(len(body.links))]
        self.joints = [RigidJoint(self, i) for i in range(len(body.joints))]
        self.geoms = [RigidGeom(self, i) for i in range(len(body.geoms))]
        self.vgeoms = [RigidVisGeom(self, i) for i in range(len(body.vgeoms))]
        self.actuator_names = [actuator.name for actuator in body.actuators]
        self.base_link = self.links[body.base]
        self.n_links, self.n_joints = len(self.links), len(self.joints)
        self.n_geoms, self.n_actuators = len(self.geoms), len(body.actuators)
        self.n_qs, self.n_dofs = body.topology.n_qs, body.topology.n_dofs

    def get_link(self, name: str) -> RigidLink:
        return find(self.links, name, "link", f"entity {self.name!r}")

    def get_joint(self, name: str) -> RigidJoint:
        return find(self.joints, name, "joint", f"entity {self.name!r}")

    def get_geom(self, name: str) -> RigidGeom:
        return find(self.geoms, name, "geom", f"entity {self.name!r}")
