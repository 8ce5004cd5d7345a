"""Scenes, files and references that several tests use."""

import importlib.metadata
import importlib.util
import subprocess
import sys
import textwrap
import warnings
from pathlib import Path

import jax
import mujoco
import numpy as np
import pytest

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


def jit_as_users_do(fn):
    """With XLA's usual code generator, for a check of the last bit."""
    usual = {"xla_cpu_use_fusion_emitters": True}
    return jax.jit(fn, compiler_options=usual if jax.__version_info__ < (0, 11) else None)


def fresh_step():
    """A jitted step with a count of compilations of its own."""
    return jax.jit(lambda model, state: js.step(model, state))


def mujoco_model(path):
    """The C engine's model, on Newton's method and converged."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of attributes that Gymnasium's files still use
        model = mujoco.MjSpec.from_file(str(path)).compile()
    model.opt.solver = mujoco.mjtSolver.mjSOL_NEWTON
    model.opt.tolerance, model.opt.iterations = 1e-14, 200
    model.opt.noslip_tolerance, model.opt.noslip_iterations = 0, 1000 * model.opt.noslip_iterations
    return model


def batched_lapack_calls(jitted, *arguments):
    """Those can hang a program that runs on every core."""
    calls = [line for line in jitted.lower(*arguments).as_text().splitlines() if "@lapack_" in line]
    assert calls or jax.default_backend() != "cpu"
    return [line for line in calls if 'num_batch_dims = "0"' not in line]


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


PRELUDE = "import sys, jax, numpy as np, jaxsim as js, tests.conftest\n"
"""Starts a child process with this one's devices, compiler settings and compile cache."""


def child(code, *arguments, **options):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code), *map(str, arguments)]
    return subprocess.Popen(
        command, cwd=MODELS.parent.parent, stdout=subprocess.PIPE, text=True, **options
    )


def output_of(code, *arguments):
    with child(code, *arguments) as process:
        output = process.communicate()[0]
    assert process.returncode == 0
    return output


def playground(n_envs=0, build=True):
    """A hopper on its floor and a ball beside it, both in contact within a few steps."""
    scene = js.Scene()
    robot = scene.add_entity(js.morphs.MJCF(file=MODELS / "hopper.xml"), name="hopper")
    ball = scene.add_entity(js.morphs.Sphere(radius=0.1, pos=(1, 0, 0.1)), name="ball")
    if build:
        scene.build(n_envs=n_envs)
    return scene, robot, ball


def soft_scene(morph, material, *, floor=False, n_envs=0, mpm=None, fem=None, **sim):
    """A built scene and its deformable entity. `mpm` and `fem` are arguments of their options."""
    scene = js.Scene(
        js.options.SimOptions(**{"stiffness_headroom": 1, **sim}),
        mpm_options=js.options.MPMOptions(**mpm or {}),
        fem_options=js.options.FEMOptions(**fem or {}),
    )
    if floor:
        scene.add_entity(js.morphs.Plane() if floor is True else floor)
    entity = scene.add_entity(morph, material)
    scene.build(n_envs=n_envs)
    return scene, entity


def domain(lower, upper, grid_density):
    return {"lower_bound": lower, "upper_bound": upper, "grid_density": grid_density}


def long(*values, **named):
    """A case for `make validate` alone."""
    return pytest.param(*values, marks=pytest.mark.validate, **named)


def built(*members, n_envs=0, **options):
    """A built scene, then a handle on each (morph, material) or force field among `members`.

    Each keyword is a group of options, such as `sph=`, with its arguments.
    """
    groups = js.options.SceneOptions.model_fields
    given = {name: groups[name].annotation(**own) for name, own in options.items()}
    scene = js.Scene(options=js.options.SceneOptions(**given))
    handles = [
        scene.add_entity(*member) if isinstance(member, tuple) else scene.add_force_field(member)
        for member in members
    ]
    scene.build(n_envs=n_envs)
    return scene, *handles


def path_of(scene, entity, n_steps):
    """Its particles after each of some steps."""
    return np.array([(scene.step(), entity.get_particles_pos())[1] for _ in range(n_steps)])


def filling(*size, above=0.0):
    """A box with a corner at the origin."""
    return js.morphs.Box(size=size, pos=np.add(np.divide(size, 2), (0, 0, above)))


def walls(*upper_bound, **options):
    return {"lower_bound": (0, 0, 0), "upper_bound": upper_bound, **options}
