"""Rigid bodies, cloth, jelly and water in one scene, path traced, beside its other images.

python examples/gallery.py [picture.jpg] [--width PIXELS] [--spp RAYS]
"""

import argparse
import importlib.metadata

import numpy as np
from matplotlib import colormaps
from PIL import Image
from tqdm import trange

import jaxsim as js
from jaxsim import materials, morphs, surfaces

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("picture", nargs="?", default="gallery.jpg")
parser.add_argument("--width", type=int, default=1080)
parser.add_argument("--spp", type=int, default=32)
arguments = parser.parse_args()

js.init()
scene = js.Scene(
    sph_options=js.options.SPHOptions(particle_size=0.016),
    coupler_options=js.options.CouplerOptions(fem_pbd=False, fem_sph=False, pbd_sph=False),
    renderer=js.renderers.RayTracer(),
)
scene.add_entity(morphs.Plane(), surface=surfaces.Rough(color=(0.36, 0.4, 0.47)))
files = importlib.metadata.files("example-robot-data")
urdf = next(file for file in files if file.name == "panda.urdf").locate()
robot = scene.add_entity(
    morphs.URDF(file=urdf, pos=(-0.35, 0.3, 0), fixed=True),
    materials.Kinematic(),
    surfaces.Default(opacity=1),
)
scene.add_entity(morphs.Sphere(radius=0.09, pos=(-0.3, -0.25, 0.09)), surface=surfaces.Gold())
scene.add_entity(morphs.Sphere(radius=0.08, pos=(0.42, -0.35, 0.08)), surface=surfaces.Glass())
scene.add_entity(morphs.Sphere(radius=0.15, pos=(-0.72, 0, 0.15), fixed=True))
scene.add_entity(
    morphs.Sheet(size=(0.6, 0.6), resolution=36, pos=(-0.72, 0, 0.33), euler=(0, 0, 20)),
    materials.PBD.Cloth(),
    surfaces.Rough(color=(0.8, 0.2, 0.18)),
)
scene.add_entity(
    morphs.Box(size=(0.14, 0.14, 0.2), pos=(0.05, -0.2, 0.2), euler=(0, 15, 30), resolution=8),
    materials.FEM.Elastic(E=2e4, nu=0.35),
    surfaces.Smooth(color=(0.3, 0.75, 0.35)),
)
scene.add_entity(
    morphs.Sphere(radius=0.13, pos=(0.62, 0.15, 0.85)),
    materials.SPH.Liquid(),
    surfaces.Water(),
    vis_mode="recon",
)
width = arguments.width
view = {"pos": (0.35, -2.2, 1.0), "lookat": (-0.05, 0, 0.27), "fov": 26}
camera = scene.add_camera(res=(width, width * 5 // 9), spp=arguments.spp, **view)
scene.build()
robot.set_qpos([-0.6, 0.1, 0, -1.7, 0, 1.9, 0.8, 0.03, 0.03])
for _ in trange(42):
    scene.step()

rgb, depth, segments, normal = map(
    np.asarray, camera.render(True, True, True, True, colorize_seg=True)
)
depths = colormaps["magma_r"]((depth - 1.6) / 2.2, bytes=True)[..., :3]
others = np.vstack([depths, segments, np.uint8(127.5 * (normal + 1))])
strip = Image.fromarray(others).resize((width // 3, len(rgb)), Image.Resampling.LANCZOS)
Image.fromarray(np.hstack([rgb, strip])).save(arguments.picture, quality=92)
