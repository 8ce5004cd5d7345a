import json
import re
import subprocess
import sys
from pathlib import Path

import jaxsim as js

from . import public_api
from .helpers import MODELS

ROOT = Path(__file__).parent.parent


def test_names_and_signatures_are_those_that_are_pinned():
    """Add with `python -m tests.public_api`. A released line may only gain optional arguments."""
    assert list(public_api.lines()) == public_api.PINNED.read_text().splitlines()


def test_the_manual_and_the_examples_use_public_names_only():
    public = {re.match(r"[\w.]+", line)[0] for line in public_api.lines()}
    public |= {name.rpartition(".")[0] for name in public}
    patterns = "README.md", "docs/*.md", "examples/**/*.py", "notebooks/*.ipynb"
    texts = [file.read_text() for pattern in patterns for file in ROOT.glob(pattern)]
    used = {name for text in texts for name in re.findall(r"\bjs(?:\.\w+){1,3}", text)}
    assert len(used) > 50 and used - public <= {"js.__version__"}


def test_what_a_scene_hands_out_has_a_public_type():
    scene = js.Scene()
    robot = scene.add_entity(js.morphs.MJCF(file=MODELS / "cartpole.xml"))
    box = js.morphs.Box(size=(0.1, 0.1, 0.1), pos=(0, 0, 0.5))
    kinds = js.materials.MPM.Elastic, js.materials.FEM.Elastic, js.materials.SPH.Liquid
    others = [scene.add_entity(box, kind()) for kind in (*kinds, js.materials.Tool)]
    parts = robot.links + robot.joints + robot.geoms
    public = {getattr(js.handles, name) for name in js.handles.__all__}
    assert {type(x) for x in (robot, *others, *parts, scene.add_camera())} <= public


def test_importing_leaves_heavy_libraries_for_those_who_use_them():
    code = "import json, sys, jaxsim; print(json.dumps(list(sys.modules)))"
    printed = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, check=True, cwd=ROOT
    )
    heavy = {"gymnasium", "matplotlib", "mujoco", "optax", "scipy.spatial", "trimesh", "viser"}
    assert not heavy & set(json.loads(printed.stdout))
