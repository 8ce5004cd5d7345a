"""Scenes, files and references that several tests use."""

import importlib.metadata
import importlib.util
import warnings
from pathlib import Path

import jax
import mujoco
import numpy as np

import jaxsim as js

MODELS = Path(__file__).parent / "models"


def gymnasium_file(name):
    package = Path(importlib.util.find_spec("gymnasium").origin).parent
    return str(package / "envs/mujoco/assets" / f"{name}.xml")


def robot_data_file(name):
    files = importlib.metadata.files("example-robot-data")
    return str(next(f for f in files if f.name == f"{name}.urdf").locate())


def scene_of(*morphs, n_envs=0, material=None, dt=None, gravity=None, substeps=None, **rigid):
    """A built scene, and its last entity, which gets `material`."""
    sim = js.options.SimOptions(dt=dt, gravity=gravity, substeps=substeps)
    scene = js.Scene(sim, js.options.RigidOptions(**rigid))
    for morph in morphs[:-1]:
        scene.add_entity(morph)
    entity = scene.add_entity(morphs[-1], material)
    scene.build(n_envs=n_envs)
    return scene, entity


def run(scene, n_steps):
    """Step in a Python loop, which shares one compilation with every other such loop."""
    for _ in range(n_steps):
        scene.step()
    return scene.get_state()


def mujoco_model(path):
    """The C engine's model, on Newton's method and converged."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of attributes that Gymnasium's files still use
        model = mujoco.MjSpec.from_file(str(path)).compile()
    model.opt.solver = mujoco.mjtSolver.mjSOL_NEWTON
    model.opt.tolerance, model.opt.iterations = 1e-14, 200
    return model


def relative_error(ours, theirs):
    ours, theirs = np.asarray(ours, float), np.asarray(theirs, float)
    return np.linalg.norm(ours - theirs, axis=-1) / np.linalg.norm(theirs, axis=-1)


def all_finite(tree):
    return all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(tree))


def assert_close(a, b, tolerance):
    assert jax.tree.structure(a) == jax.tree.structure(b)
    for (path, x), y in zip(jax.tree.leaves_with_path(a), jax.tree.leaves(b)):
        scale = max(1.0, np.abs(y).max(initial=0))
        np.testing.assert_allclose(x, y, rtol=0, atol=tolerance * scale, err_msg=str(path))


def central_difference(fn, x, direction, h):
    ahead, behind = (jax.tree.map(lambda a, d, s=s: a + s * d, x, direction) for s in (h, -h))
    return (float(fn(ahead)) - float(fn(behind))) / (2 * h)


def inner(a, b):
    return sum(float(np.vdot(x, y)) for x, y in zip(jax.tree.leaves(a), jax.tree.leaves(b)))
