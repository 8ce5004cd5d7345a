"""A Franka Panda picks up a cube and carries it past a wall, by inverse kinematics and planning.

python examples/panda_pick.py [picture.png]
"""

import importlib.metadata
import itertools
import sys

import numpy as np
from matplotlib.figure import Figure
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

import jaxsim as js

SIDE, ARM, DOWN, GRIP = 0.04, range(7), (0, 1, 0, 0), (0, 0, 0.1)  # GRIP is between the fingers
PICK, PLACE = np.array([[0.5, 0.25, SIDE / 2], [0.5, -0.25, SIDE / 2]])
ABOVE = np.array([0, 0, 0.08])
KP = np.array([4000, 4000, 3000, 3000, 500, 500, 200, 400, 400])
KV = np.array([200, 200, 150, 150, 20, 20, 5, 20, 20])

js.init()
files = importlib.metadata.files("example-robot-data")
urdf = next(file for file in files if file.name == "panda.urdf").locate()
scene = js.Scene()
scene.add_entity(js.morphs.Plane())
wall = scene.add_entity(js.morphs.Box(size=(0.4, 0.01, 0.3), pos=(0.55, 0, 0.15), fixed=True))
cube = scene.add_entity(js.morphs.Box(size=(SIDE, SIDE, SIDE), pos=PICK))
robot = scene.add_entity(js.morphs.URDF(file=urdf, fixed=True))
scene.build()
robot.set_dofs_kp(KP)
robot.set_dofs_kv(KV)
robot.set_qpos([0, -0.5, 0, -2.0, 0, 1.5, 0.8, 0.04, 0.04])
hand, states, errors = robot.get_link("panda_hand"), [], []


def reach(point):
    return robot.inverse_kinematics(hand, point, DOWN, GRIP, pos_tol=1e-4, rot_tol=1e-3)


def follow(path, seconds, opening):
    """Along the waypoints from rest to rest. Inverse dynamics takes the load off the servos."""
    path, t = np.array(path), np.linspace(0, 1, round(seconds / scene.dt))
    along = (len(path) - 1) * t**3 * (10 - 15 * t + 6 * t**2)
    qpos = np.stack([np.interp(along, range(len(path)), joint) for joint in path.T], axis=1)
    qvel = np.gradient(qpos, scene.dt, axis=0)
    force = robot.inverse_dynamics(0, qpos=qpos, qvel=qvel, passive=True)
    targets = qpos + (np.asarray(force) + KV * qvel) / KP
    targets[:, 7:] = opening
    for wanted, target in zip(qpos, targets):
        errors.append(np.abs(np.asarray(robot.get_qpos()) - wanted)[:7].max())
        robot.control_dofs_position(target)
        scene.step()
        states.append(scene.get_state())


def straight_to(point, opening):
    follow([robot.get_qpos(), reach(point)], 1, opening)


options = {"dofs_idx_local": ARM, "margin": 0.03}
follow(robot.plan_path(reach(PICK + ABOVE), **options), 2, 0.04)
straight_to(PICK, 0.04)
straight_to(PICK, 0.0)
straight_to(PICK + ABOVE, 0.0)
lifted, ends = len(states), np.array([robot.get_qpos(), reach(PLACE + ABOVE)])
follow(robot.plan_path(ends[1], ee_link_name="panda_hand", with_entity=cube, **options), 4, 0.0)
carried = len(states)
straight_to(PLACE, 0.0)
straight_to(PLACE, 0.04)
straight_to(PLACE + ABOVE, 0.04)

touches = sum(wall.get_contacts(state=s, model=scene.model)["valid_mask"].any() for s in states)
print(f"The cube ends {1e3 * np.linalg.norm(cube.get_pos() - PLACE):.1f} mm from its place.")
print(f"The joints keep within {max(errors):.3f} rad of the plan.")
print(f"The wall is touched in {touches} of {len(states)} steps.")


def corners(geom, state):
    hull = geom.desc.hull
    unit = hull.vertices.array if hull else np.array([*itertools.product((-1, 1), repeat=3)])
    given = {"model": scene.model, "state": state}
    turn = Rotation.from_quat(np.array(geom.get_quat(**given)), scalar_first=True)
    return turn.apply(unit * geom.desc.size) + np.array(geom.get_pos(**given))


figure = Figure((12, 6), layout="constrained")
track = np.array([cube.get_pos(state=state) for state in states])
pos, quat = (x[:, hand.idx_local] for x in robot.forward_kinematics(np.linspace(*ends, 30)))
direct = pos + Rotation.from_quat(np.array(quat), scalar_first=True).apply(GRIP)
for view, axes, title in zip(figure.subplots(1, 2), ([1, 2], [1, 0]), ("Front", "Top")):
    for step in np.linspace(lifted, carried, 5).astype(int):
        for entity, colour in ((robot, "grey"), (cube, "tab:orange"), (wall, "tab:blue")):
            for points in (corners(geom, states[step])[:, axes] for geom in entity.geoms):
                view.fill(*points[ConvexHull(points).vertices].T, color=colour, alpha=0.25)
    view.plot(*track[:, axes].T, color="tab:orange", label="the cube, as simulated")
    view.plot(*direct[:, axes].T, "k--", label="a straight line of the joints")
    view.set(title=title, xlabel="y, m", ylabel=f"{'xyz'[axes[1]]}, m", aspect=1)
view.legend(loc="lower left")
figure.savefig(sys.argv[1] if sys.argv[1:] else "panda_pick.png")
