"""The planes of the rigid solver, as deformable material meets them."""

import numpy as np

from ..continuum.planes import Planes
from ..core.vector import Pose, Vec3
from ..rigid.kinematics import with_link_poses
from ..rigid.model import RigidModel
from ..rigid.state import RigidSolverState


def planes_of(model: RigidModel, state: RigidSolverState, geoms: tuple[int, ...]) -> Planes:
    rows, posed = np.array(geoms, np.int32), with_link_poses(model, state)
    links = np.array([model.structure.geoms[g].link for g in geoms], np.int32)
    local = Pose.of(model.geoms.pos[rows], model.geoms.quat[rows])
    pose = Pose.of(posed.links_pos[links], posed.links_quat[links]) @ local
    normal = pose.quat.normalized().rotate(Vec3.axis(2, pose.pos.x))
    return Planes(normal.array(), normal.dot(pose.pos), model.geoms.friction[rows])
