"""Cameras' rates. Run it with `make benchmark-rendering`.

Each frame is of a new state, and is fetched to the host. A rate is the median over some frames.
"""

import argparse
import importlib.metadata
import importlib.util
import tempfile
import time
from pathlib import Path

import numpy as np
import trimesh

import jaxsim as js

VIEW = {"res": (320, 240), "pos": (1.6, -1.2, 1.0), "lookat": (0.15, 0, 0.4), "fov": 35}


def panda(_):
    files = importlib.metadata.files("example-robot-data")
    return js.morphs.URDF(
        file=next(f for f in files if f.name == "panda.urdf").locate(), fixed=True
    )


def ant(_):
    package = Path(importlib.util.find_spec("gymnasium").origin).parent
    return js.morphs.MJCF(file=package / "envs/mujoco/assets/ant.xml")


def ring(triangles):
    def morph(folder):
        around = round((triangles / 4) ** 0.5)
        trimesh.creation.torus(0.35, 0.15, 2 * around, around).export(file := folder / "ring.ply")
        return js.morphs.Mesh(file=file, pos=(0.15, 0, 0.5), euler=(60, 0, 40), collision=False)

    return morph


CHASE = {"res": (64, 64), "pos": (2, -2, 2), "lookat": (0, 0, 0.5), "fov": 40}
ROWS = {  # the morph, the count of environments, the camera, the image and the renderer
    "panda": (panda, 0, VIEW, "rgb", None),
    "panda-depth": (panda, 0, VIEW, "depth", None),
    "panda-traced": (panda, 0, VIEW, "rgb", js.renderers.RayTracer()),
    "ants": (ant, 256, CHASE, "depth", None),
    **{f"ring-{n}": (ring(n), 0, VIEW, "rgb", None) for n in (10_000, 100_000, 1_000_000)},
}


def measure(name, folder, frames):
    make, n_envs, view, image, renderer = ROWS[name]
    scene = js.Scene(renderer=renderer)
    morph = make(folder)
    if not isinstance(morph, js.morphs.MJCF):  # which has a floor
        scene.add_entity(js.morphs.Plane())
    entity, camera = scene.add_entity(morph), scene.add_camera(**view)
    scene.build(n_envs=n_envs)
    random, start, times = np.random.default_rng(0), np.asarray(entity.get_qpos()), []
    for _ in range(1 + (2 if renderer else frames)):
        entity.set_qpos(start + random.uniform(-0.05, 0.05, start.shape))
        began = time.perf_counter()
        np.asarray(getattr(camera.render(image == "rgb", image == "depth"), image))
        times.append(time.perf_counter() - began)
    triangles = sum(len(p.faces.array) for look in entity.vgeoms for p in look.desc.pieces)
    size, rate = "x".join(map(str, view["res"])), (n_envs or 1) / np.median(times[1:])
    cells = name, f"{triangles:,}", f"{n_envs or 1}", f"{size} {image}", f"{rate:,.1f}"
    print("|", " | ".join([*cells, f"{times[0]:.0f}"]), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(ROWS), default=list(ROWS))
    parser.add_argument("--frames", type=int, default=15)
    given = parser.parse_args()
    js.init(compile_cache=False)
    print("| scene | triangles | environments | image | frames/s | first frame, s |")
    print("|---|--:|--:|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for name in given.only:
            measure(name, Path(folder), given.frames)


if __name__ == "__main__":
    main()
