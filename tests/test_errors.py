"""Bad input names its cause, and leaves the scene as it was."""

import jax
import numpy as np
import pytest

import jaxsim as js

from .helpers import MODELS, scene_of

Sphere = js.morphs.Sphere
CARTPOLE = js.morphs.MJCF(file=MODELS / "cartpole.xml")


def negative_mass(scene, robot):
    rigid = scene.model.rigid
    scene.model = scene.model.replace(
        rigid=rigid.replace(links=rigid.links.replace(mass=-rigid.links.mass))
    )


def misshapen(scene):
    state = scene.get_state()
    return state.replace(rigid=state.rigid.replace(qpos=np.zeros((4, 5), np.float32)))


def randomize_mass(scene, robot):
    keys = jax.random.split(jax.random.key(0), 4)
    js.randomize(scene.model, keys, lambda m, k: robot.set_mass(-jax.random.uniform(k), model=m))


def roll(scene, *xs, **arguments):
    return js.rollout(scene.model, scene.get_state(), *xs, **arguments)


BAD_CALLS = {
    r"qpos must have shape \(2,\), or \(4, 2\).*has \(3,\)": lambda s, r: r.set_qpos([1, 2, 3]),
    r"force must have shape \(2,\).*has \(1,\)": lambda s, r: r.control_dofs_force([1.0]),
    r"pos must have shape \(3,\), or \(1, 3\)": lambda s, r: r.set_pos(np.ones((4, 3)), [0]),
    r"mass must have shape \(\), or \(4,\)": lambda s, r: r.set_mass([1, 2]),
    r"gravity must have shape \(3,\)": lambda s, r: s.model.replace(gravity=(0, -9.81)),
    "qvel must be finite": lambda s, r: r.set_qvel([0, np.inf]),
    "qvel must be an array of numbers": lambda s, r: r.set_qvel("fast"),
    "friction must be finite": lambda s, r: r.set_friction(np.nan),
    "dt must be positive": lambda s, r: s.model.replace(dt=0),
    "mass must be positive, but got -1": lambda s, r: r.set_mass(-1),
    "mass must be positive, but got 0": lambda s, r: r.links[0].set_mass(0, model=s.model),
    "model.rigid.links.mass must be non-negative": negative_mass,
    "size must be positive": lambda s, r: r.geoms[0].set_size([1, 1, -1]),
    "keep must be": lambda s, r: r.geoms[0].set_size(1.0, keep="volume"),
    "lower limit is above": lambda s, r: r.set_dofs_limit(1, -1),
    "quaternion is all zeros": lambda s, r: r.set_quat([0, 0, 0, 0]),
    "no link 'poel'.*Did you mean 'pole'": lambda s, r: r.get_link("poel"),
    "no joint 'zzz'.*'rail', 'pivot'": lambda s, r: r.get_joint("zzz"),
    "Did you mean 'cartpole_0'": lambda s, r: s.get_entity("cartpole"),
    "already an entity named": lambda s, r: s.add_entity(Sphere(), name=r.name),
    "morph must be one of": lambda s, r: s.add_entity("robot.urdf"),
    "gives its own masses": lambda s, r: s.add_entity(CARTPOLE, js.materials.Rigid(rho=5)),
    "no file .*absent.urdf": lambda s, r: s.add_entity(js.morphs.URDF(file="absent.urdf")),
    "envs_idx has 4": lambda s, r: r.get_pos(envs_idx=[4]),
    "dofs_idx_local has 2": lambda s, r: r.control_dofs_force(1.0, [2]),
    "n_envs must be an integer": lambda s, r: s.build(n_envs=-1),
    "has no batch axis .* not 4": lambda s, r: s.restore_state(js.take(s.get_state(), 0)),
    "lacks the entities 'cartpole_0'": lambda s, r: s.reset(js.Scene().build(n_envs=4)[1]),
    "traced value cannot be stored": lambda s, r: jax.jit(r.set_mass)(1.0),
    "Under jit, grad or vmap, use js.step": lambda s, r: jax.jit(s.step)(),
    "cannot run under jit": lambda s, r: jax.jit(js.check)(s.get_state()),
    "Expected a Model and then": lambda s, r: js.step(s.get_state(), s.model),
    "parameters for 3 environments": lambda s, r: js.step(
        s.model.replace(dt=[1, 2, 3]), s.get_state()
    ),
    "devices=5, but JAX has": lambda s, r: js.step(s.model, s.get_state(), devices=5),
    "Give xs or n_steps": lambda s, r: roll(s),
    "xs would have no effect": lambda s, r: roll(s, np.ones((5, 4))),
    r"leading axes .* \(5, 4\), but has \(5, 2\)": lambda s, r: roll(
        s, np.ones((5, 2)), control=print
    ),
    "control must return a SimState": lambda s, r: roll(s, n_steps=1, control=lambda m, s, x: None),
    r"carry\[1\] has shape": lambda s, r: js.scan(print, s.model, (s.get_state(), 0.0), n_steps=1),
    "mask must be boolean": lambda s, r: js.reset(s.get_state(), s.get_state(), [0, 1]),
    r"has rigid.qpos of shape \(4, 5\)": lambda s, r: s.reset(misshapen(s)),
    r"qpos has shape \(5,\).*has 2 qs": lambda s, r: js.step(s.model, misshapen(s)),
    "links.mass must be non-negative, but got": randomize_mass,
    "Convert a list": lambda s, r: roll(s, [[1.0] * 4], control=print),
    "is not in this scene": lambda s, r: s.remove_entity(js.Scene().add_entity(CARTPOLE)),
    "batch already": lambda s, r: js.broadcast(s.get_state(), 2),
}


@pytest.mark.parametrize("message", BAD_CALLS)
def test_a_bad_call_changes_nothing(message):
    scene, robot = scene_of(CARTPOLE, n_envs=4)
    model, state = scene.model, scene.get_state()
    with pytest.raises(js.JaxsimError, match=message):
        BAD_CALLS[message](scene, robot)
    assert scene.model is model and scene.get_state() is state and scene.entities == [robot]
    scene.step()


BAD_SETTINGS = {
    "radius should be greater than 0": lambda: Sphere(radius=-1),
    "pos should be a finite number": lambda: Sphere(pos=(0, np.nan, 0)),
    "size needs 3 numbers": lambda: js.morphs.Box(size=(1, 1)),
    "size= is required": js.morphs.Box,
    "no argument 'raduis'. Did you mean 'radius'": lambda: Sphere(raduis=1),
    "keyword arguments only": lambda: js.morphs.URDF("arm.urdf"),
    "quat or euler, not both": lambda: Sphere(quat=(1, 0, 0, 0), euler=(0, 0, 0)),
    "rho should be greater than 0": lambda: js.materials.Rigid(rho=-1),
    "dt should be a finite number": lambda: js.options.SimOptions(dt=np.inf),
    "integrator should be 'symplectic'": lambda: js.options.RigidOptions(integrator="verlet"),
    "cannot be given a limit": lambda: scene_of(Sphere())[1].set_dofs_limit(-1, 1),
    "is frozen": lambda: setattr(Sphere(), "radius", 2),
    "cannot be traced": lambda: jax.grad(lambda r: Sphere(radius=r).radius)(1.0),
    "precision must be": lambda: js.init(precision="16"),
    "deterministic must be": lambda: js.init(deterministic="yes"),
    "before anything else uses JAX": lambda: jax.devices() and js.init(cpu_devices=7),
}


@pytest.mark.parametrize("message", BAD_SETTINGS)
def test_bad_settings(message):
    with pytest.raises(js.SceneError, match=message):
        BAD_SETTINGS[message]()


def test_calls_before_build():
    scene = js.Scene()
    ball = scene.add_entity(Sphere())
    for call in (scene.step, scene.rebuild, scene.reset, scene.get_state, ball.get_pos):
        with pytest.raises(js.SceneError, match=r"Call scene.build\(\) first"):
            call()
    scene.build()
    scene.step()
    assert ball.get_vel()[2] < 0


def test_a_solver_step_that_does_not_divide_the_scene_step():
    scene = js.Scene(rigid_options=js.options.RigidOptions(dt=0.003))
    scene.add_entity(Sphere())
    with pytest.raises(js.SceneError, match="Choose a dt that divides it"):
        scene.build()
