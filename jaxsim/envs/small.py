"""Tasks with no walking: a cart-pole, an arm that reaches, and a soft slug."""

from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .. import materials, morphs
from ..options import SimOptions
from ..scene.scene import Scene
from ..sim.model import Model
from ..sim.state import SimState
from ..solvers.core import safe
from .env import Env
from .packages import package_file


class CartPole(Env):
    """Swing a pole up from hanging, and balance it in the middle of the rail, for 5 s."""

    def __init__(self) -> None:
        scene = Scene()
        self.robot = scene.add_entity(morphs.MJCF(file=Path(__file__).with_name("cart_pole.xml")))
        scene.build()
        self.robot.set_qpos((0, np.pi))
        super().__init__(scene, n_actions=1, max_steps=100, hold=5)

    def initial(self, model: Model, key: Array) -> Any:
        qpos = self.robot.get_qpos(state=self.start) + 0.1 * jax.random.normal(key, (2,))
        return self.robot.set_qpos(qpos, model=model, state=self.start)

    def act(self, model: Model, state: SimState, action: Array) -> Any:
        return self.robot.control_actuators(action, state=state)

    def observe(self, model: Model, state: SimState, goal: None) -> Array:
        x, angle = self.robot.get_qpos(state=state)
        return jnp.hstack([x, jnp.sin(angle), jnp.cos(angle), self.robot.get_qvel(state=state)])

    def reward(
        self, model: Model, before: SimState, state: SimState, action: Array, goal: None
    ) -> Any:
        x, _, height, speed, spin = self.observe(model, state, goal)
        return height - 0.2 * x**2 - 0.02 * speed**2 - 0.005 * spin**2 - 0.01 * action[0] ** 2


class PandaReach(Env):
    """Bring a Panda's grip to a random point within 2 s. An action moves the joints' targets."""

    HOME = (0, -0.4, 0, -2.1, 0, 1.8, 0.8, 0.02, 0.02)

    def __init__(self) -> None:
        scene, file = Scene(), package_file("example-robot-data", "panda.urdf")
        self.robot = scene.add_entity(morphs.URDF(file=file, fixed=True, collision=False))
        scene.build()
        self.robot.set_dofs_kp((4000, 4000, 3000, 3000, 500, 500, 200, 400, 400))
        self.robot.set_dofs_kv((200, 200, 150, 150, 20, 20, 5, 20, 20))
        self.robot.set_qpos(self.HOME)
        self.robot.control_dofs_position(self.HOME)
        self._grip = self.robot.get_link("panda_hand_tcp")
        super().__init__(scene, n_actions=7, max_steps=50, hold=4)

    def aim(self, model: Model, key: Array) -> Array:
        corners = np.array([(0.3, -0.3, 0.15), (0.6, 0.3, 0.6)])
        return jax.random.uniform(key, (3,), minval=corners[0], maxval=corners[1])

    def act(self, model: Model, state: SimState, action: Array) -> Any:
        target = self.robot.get_qpos(state=state)[:7] + 0.08 * action
        return self.robot.control_dofs_position(target, range(7), state=state)

    def observe(self, model: Model, state: SimState, goal: Array) -> Array:
        qpos, qvel = self.robot.get_qpos(state=state), self.robot.get_qvel(state=state)
        return jnp.hstack([qpos[:7], qvel[:7], goal - self._grip.get_pos(state=state)])

    def reward(
        self, model: Model, before: SimState, state: SimState, action: Array, goal: Array
    ) -> Any:
        miss = safe.sqrt(jnp.sum((goal - self._grip.get_pos(state=state)) ** 2))
        return -5 * miss - 0.01 * jnp.sum(action**2)


class SoftCrawler(Env):
    """Crawl along x for 3 s as an FEM slug, with four muscles in its back and four in its belly.

    It sees a clock of 3 Hz, and the place and the velocity of each of its segments.
    """

    def __init__(self) -> None:
        scene = Scene(SimOptions(dt=0.01, stiffness_headroom=2))
        scene.add_entity(morphs.Plane())
        shape = morphs.Box(size=(0.24, 0.06, 0.04), pos=(0, 0, 0.02), resolution=(8, 1, 2))
        flesh = materials.FEM.Muscle(
            E=3e4, nu=0.3, friction=0.6, damping=2e-3, n_groups=8, muscle_direction=(1, 0, 0)
        )
        self.body = scene.add_entity(shape, flesh)
        scene.build()
        x, _, z = np.asarray(self.body.get_particles_pos())[self.body.elems].mean(axis=1).T
        segments = (x / 0.06 + 2).astype(int)
        self.body.set_muscle(2 * segments + (z > 0.02))
        self._segments = np.array([np.unique(self.body.elems[segments == k]) for k in range(4)])
        super().__init__(scene, n_actions=8, max_steps=100, hold=3)

    def act(self, model: Model, state: SimState, action: Array) -> Any:
        return self.body.set_actuation(0.3 * action, state=state)

    def observe(self, model: Model, state: SimState, goal: None) -> Array:
        getters = self.body.get_particles_pos, self.body.get_particles_vel
        pos, vel = (get(state=state)[self._segments].mean(axis=1) for get in getters)
        phase, along = 6 * np.pi * state.time, pos[:, 0] - pos[:, 0].mean()
        return jnp.hstack([jnp.sin(phase), jnp.cos(phase), along, pos[:, 2], vel[:, ::2].ravel()])

    def reward(
        self, model: Model, before: SimState, state: SimState, action: Array, goal: None
    ) -> Any:
        old, new = (self.body.get_com(model=model, state=own)[0] for own in (before, state))
        return 10 * (new - old) / self.dt - 0.01 * jnp.sum(action**2)
