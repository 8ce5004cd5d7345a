"""Drop a duck on its wing, again and again, by restoring the state that it started in.

python examples/state_capture.py [--mesh FILE] [--loops N] [--picture FILE] [--viewer]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import trimesh
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from scipy.spatial.transform import Rotation

import jaxsim as js

PERIOD, HEIGHT, ON_ITS_SIDE = 3.0, 1.0, (78, 12, 0)


def make_duck(path):
    """Six stretched balls, 0.3 m from beak to tail."""
    parts = [  # half-extents, centre, and degrees about x, y and z
        ((0.11, 0.075, 0.06), (0, 0, 0), (0, 0, 0)),
        ((0.047, 0.043, 0.047), (0.075, 0, 0.085), (0, 0, 0)),
        ((0.035, 0.022, 0.009), (0.13, 0, 0.078), (0, 8, 0)),
        ((0.05, 0.03, 0.014), (-0.105, 0, 0.035), (0, 40, 0)),
        ((0.04, 0.06, 0.01), (-0.02, 0.09, 0.025), (20, 0, 20)),
        ((0.04, 0.06, 0.01), (-0.02, -0.09, 0.025), (-20, 0, -20)),
    ]
    ball, meshes = trimesh.creation.icosphere(1), []
    for half, centre, angles in parts:
        points = Rotation.from_euler("xyz", angles, degrees=True).apply(ball.vertices * half)
        meshes.append(trimesh.Trimesh(points + centre, ball.faces))
    trimesh.util.concatenate(meshes).export(path)
    return path


parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--mesh", help="a mesh file in metres, to drop in place of the duck")
parser.add_argument("--loops", type=int, default=3, help="at least 2")
parser.add_argument("--picture", default="state_capture.png")
parser.add_argument("--viewer", action="store_true", help="loop while a browser watches instead")
arguments = parser.parse_args()
if arguments.loops < 2:
    parser.error("--loops must be at least 2, to have two to compare")

js.init()
view = js.options.ViewerOptions(camera_pos=(1.8, -1.4, 1.0), camera_lookat=(0, 0, 0.5))
steps = js.options.SimOptions(dt=1 / 60, substeps=4)
scene = js.Scene(steps, viewer_options=view, show_viewer=arguments.viewer)
scene.add_entity(js.morphs.Plane())
with tempfile.TemporaryDirectory() as folder:
    file = arguments.mesh or make_duck(Path(folder, "duck.obj"))
    rubber = js.materials.Rigid(rho=300, friction=0.6, restitution=0.4)
    yellow = None if arguments.mesh else js.surfaces.Smooth(color=(1.0, 0.85, 0.1))
    duck = scene.add_entity(
        js.morphs.Mesh(file=file, pos=(0, 0, 2 * HEIGHT), euler=ON_ITS_SIDE),
        rubber,
        yellow,
        name="duck",
    )
scene.build()
looks = [trimesh.Trimesh(p.vertices, p.faces, process=False) for p in duck.vgeoms[0].desc.pieces]
mesh = trimesh.util.concatenate(looks)


def turn(state):
    return Rotation.from_quat(duck.get_quat(state=state), scalar_first=True)


def vertices(state):
    return turn(state).apply(mesh.vertices) + np.asarray(duck.get_pos(state=state))


lowest = vertices(scene.get_state())[:, 2].min()
duck.set_pos(duck.get_pos() + np.array([0, 0, HEIGHT - lowest]))
initial = scene.capture_state()

if arguments.viewer:
    scene.reset(initial)  # where the viewer's Restore button goes
    scene.viewer.wait_for_client()
    while scene.viewer.is_attached():
        scene.step()
        if scene.get_time() > PERIOD - scene.dt / 2:
            scene.restore_state(initial)
    print("The browser was closed.")
    sys.exit()

loops = [[]]
while len(loops) <= arguments.loops:
    scene.step()
    loops[-1].append(scene.capture_state())
    if scene.get_time() > PERIOD - scene.dt / 2:
        scene.restore_state(initial)  # time goes back with it
        loops.append([])
first, *later = loops[:-1]
same = all(js.states_equal(a, b) for loop in later for a, b in zip(first, loop, strict=True))
print(f"{arguments.loops} loops of {len(first)} steps: {'bit-identical' if same else 'DIFFERENT'}")
sunk = max(-vertices(state)[:, 2].min() for state in first)
print(f"deepest in the ground: {1000 * sunk:.2f} mm")

tilted = (Rotation.from_rotvec((1e-3, 0, 0)) * turn(initial)).as_quat(scalar_first=True)
nudges = {
    "1 mm higher": lambda: duck.set_pos(duck.get_pos() + np.array([0, 0, 1e-3])),
    "1 mrad more tilt": lambda: duck.set_quat(tilted),
}
runs = {"each loop": later[-1]}
for name, nudge in nudges.items():
    scene.restore_state(initial)
    nudge()
    runs[name] = [(scene.step(), scene.capture_state())[1] for _ in first]
apart = {
    name: [(turn(a) * turn(b).inv()).magnitude() for a, b in zip(run, first)]
    for name, run in runs.items()
}
for name in nudges:
    print(f"{name}: ends {apart[name][-1]:.3f} rad apart")

figure = Figure((13, 4.5), layout="constrained")
side, drift = figure.subplots(1, 2, width_ratios=(2, 1))
landing = next(i for i, state in enumerate(first) if vertices(state)[:, 2].min() < 0.03)
for k, i in enumerate((landing - 6, landing, landing + 8, landing + 18, landing + 32, -1)):
    shown = trimesh.Trimesh(vertices(first[i]), mesh.faces, process=False)
    shown.vertices[:, 1] += 1.2 * mesh.extents.max() * k - shown.centroid[1]
    order = np.argsort(shown.triangles_center[:, 0])
    light = 0.65 + 0.35 * shown.face_normals[order] @ (0.6, 0, 0.8)
    colors = light[:, None] * (1.0, 0.85, 0.1)
    side.add_collection(PolyCollection(shown.triangles[order][..., 1:], color=colors))
    side.text(shown.centroid[1], 0, f"\n{first[i].time:.2f} s", ha="center", va="top")
side.axhline(0, color="black", linewidth=0.8)
side.autoscale()
side.set(aspect="equal", xticks=[], ylabel="height, m")
side.margins(y=0.15)
for name in nudges:
    drift.semilogy([state.time for state in first], np.maximum(apart[name], 1e-6), label=name)
drift.set(xlabel="time, s", ylabel="angle from the first loop, rad")
drift.legend()
figure.savefig(arguments.picture)
