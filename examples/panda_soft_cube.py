"""A Franka Panda squeezes a soft cube, and lifts it by friction alone.

python examples/panda_soft_cube.py [picture.png]
"""

import importlib.metadata
import itertools
import sys

import numpy as np
from matplotlib.figure import Figure
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation
from tqdm import tqdm

import jaxsim as js

SIDE, STEPS = 0.04, 80  # of each phase: close, lift and hold
LOW = [0, 0.4875, 0, -2.3576, 0, 2.8451, 0.7854]  # the arm's joints
HIGH = [0, 0.1072, 0, -2.3918, 0, 2.4990, 0.7854]
POSES = np.array([[*LOW, 0.03, 0.03], [*LOW, 0, 0], [*HIGH, 0, 0], [*HIGH, 0, 0]])

js.init()
files = importlib.metadata.files("example-robot-data")
urdf = next(file for file in files if file.name == "panda.urdf").locate()
scene = js.Scene(js.options.SimOptions(stiffness_headroom=1))
scene.add_entity(js.morphs.Plane())
robot = scene.add_entity(js.morphs.URDF(file=urdf, fixed=True))
cube = scene.add_entity(
    js.morphs.Box(size=(SIDE, SIDE, SIDE), pos=(0.5, 0, SIDE / 2)),
    js.materials.FEM.Elastic(E=3e4, nu=0.4, damping=1e-3),
)
model, _ = scene.build()
robot.set_dofs_kp([4000, 4000, 3000, 3000, 500, 500, 200, 200, 200])
robot.set_dofs_kv([200, 200, 150, 150, 20, 20, 5, 5, 5])
robot.set_qpos(POSES[0])
hand, *fingers = (robot.get_link(f"panda_{name}") for name in ("hand", "leftfinger", "rightfinger"))

ramp = (1 - np.cos(np.linspace(0, np.pi, STEPS)))[:, None] / 2
targets = np.vstack([a + ramp * (b - a) for a, b in itertools.pairwise(POSES)])
states, forces, offsets = [], [], []
for target in tqdm(targets, disable=None):
    robot.control_dofs_position(target)
    scene.step()
    states.append(scene.get_state())
    forces.append(np.asarray(robot.get_links_net_contact_force())[[f.idx_local for f in fingers]])
    offsets.append(cube.get_com() - hand.get_pos())

grip, carried = np.abs(forces)[..., 1], -np.sum(forces, axis=1)[:, 2]
held, weight = slice(-STEPS // 2, None), 9.81 * cube.get_mass()
lift, slip = cube.get_com()[2] - SIDE / 2, np.ptp(np.array(offsets)[held, 2])
left, right = grip[held].mean(axis=0)
print(f"The cube is lifted {lift:.3f} m, and slips {1e3 * slip:.3f} mm as it is held.")
print(f"It is squeezed from {1e3 * SIDE:.1f} mm to {1e3 * robot.get_qpos()[7:].sum():.1f} mm.")
print(f"The fingers press with {left:.2f} N and {right:.2f} N.")
print(f"They carry {carried[held].mean():.4f} N, and the cube weighs {weight:.4f} N.")


def outline(geom, state):
    """Of a box or a mesh, seen along x."""
    hull = geom.desc.hull
    corners = hull.vertices.array if hull else np.array([*itertools.product((-1, 1), repeat=3)])
    pos, quat = (np.array(get(model=model, state=state)) for get in (geom.get_pos, geom.get_quat))
    turn = Rotation.from_quat(quat, scalar_first=True)
    points = (turn.apply(corners * geom.desc.size) + pos)[:, 1:]
    return points[ConvexHull(points).vertices]


figure = Figure((12, 7), layout="constrained")
panels = figure.subplot_mosaic([["Open", "Squeezed", "Lifted"], ["curve"] * 3])
in_middle = np.isclose(cube.get_particles_pos(state=states[0])[:, 0], 0.5)[cube.elems]
section = cube.elems[in_middle & (in_middle.sum(axis=1) == 3)[:, None]].reshape(-1, 3)
for title, state in (("Open", states[0]), ("Squeezed", states[STEPS]), ("Lifted", states[-1])):
    view, (_, y, z) = panels[title], np.asarray(cube.get_particles_pos(state=state)).T
    for geom in (geom for link in (hand, *fingers) for geom in link.geoms):
        view.fill(*outline(geom, state).T, color="lightgrey", ec="grey")
    view.tripcolor(y, z, section, np.ones(len(section)), cmap="Oranges", clim=(0, 3), ec="k")
    view.axhspan(-0.01, 0, color="dimgrey")
    view.set(xlim=(-0.06, 0.06), ylim=z.min() + np.array([-0.01, 0.07]), aspect=1)
    view.set(title=f"{title}, cut through the middle", xlabel="y, m", ylabel="z, m")
curve, times = panels["curve"], scene.dt * np.arange(1, len(states) + 1)
curve.plot(times, grip.mean(axis=1), label="each finger presses")
curve.plot(times, carried, label="both fingers carry")
curve.axhline(weight, color="k", linestyle="--", linewidth=1, label="the cube's weight")
curve.set(xlabel="time, s", ylabel="force, N")
curve.legend()
figure.savefig(sys.argv[1] if sys.argv[1:] else "panda_soft_cube.png")
