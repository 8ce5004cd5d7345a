"""Tasks of running and walking, for robots from installed packages."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .. import morphs
from ..options import RigidOptions, SimOptions
from ..scene.scene import Scene
from ..sim.model import Model
from ..sim.state import SimState
from ..solvers.core.vector import Quat, Vec3
from .env import Env
from .packages import package_file


class _Legged(Env):
    """It starts with its joints a little astray, and is driven by its file's actuators."""

    robot: Any

    def initial(self, model: Model, key: Array) -> Any:
        joints = [
            j.dofs_idx_local[0] for j in self.robot.joints if j.link is not self.robot.base_link
        ]
        angles = self.robot.get_dofs_position(joints, state=self.start, model=model)
        angles += jax.random.uniform(key, angles.shape, angles.dtype, -0.1, 0.1)
        return self.robot.set_dofs_position(angles, joints, model=model, state=self.start)

    def act(self, model: Model, state: SimState, action: Array) -> Any:
        return self.robot.control_actuators(action, state=state)

    def _velocity(self, before: SimState, state: SimState) -> Any:
        return (self.robot.get_pos(state=state) - self.robot.get_pos(state=before)) / self.dt

    def _in_base(self, state: SimState, vector: Any) -> Array:
        quat = self.robot.get_quat(state=state)
        return Quat.of(quat).inverse().rotate(Vec3.of(jnp.asarray(vector, quat.dtype))).array()

    def _sensed(self, state: SimState) -> Array:
        """Of a free base: its height; x, up and its velocity in its own axes; the joints."""
        qpos, qvel = self.robot.get_qpos(state=state), self.robot.get_qvel(state=state)
        own = [self._in_base(state, vector) for vector in ((1, 0, 0), (0, 0, 1), qvel[:3])]
        return jnp.hstack([qpos[2], *own, qpos[7:], qvel[3:]])


class Cheetah(_Legged):
    """Gymnasium's half cheetah, with its observations. It earns speed, less effort and tilt."""

    def __init__(self) -> None:
        scene, self.file = Scene(), package_file("gymnasium", "half_cheetah.xml")
        self.robot = scene.add_entity(morphs.MJCF(file=self.file))
        scene.build()
        super().__init__(scene, n_actions=6, max_steps=200, hold=5)

    def observe(self, model: Model, state: SimState, goal: None) -> Array:
        return jnp.hstack([self.robot.get_qpos(state=state)[1:], self.robot.get_qvel(state=state)])

    def reward(
        self, model: Model, before: SimState, state: SimState, action: Array, goal: None
    ) -> Any:
        pitch = self.robot.get_qpos(state=state)[2]
        return self._velocity(before, state)[0] - 0.1 * jnp.sum(action**2) - 2 * pitch**2

    def is_over(self, model: Model, state: SimState, goal: None) -> Any:
        return jnp.abs(self.robot.get_qpos(state=state)[2]) > 1.3


class Ant(_Legged):
    """Gymnasium's ant, with Euler's steps. It earns speed along x and staying up, less effort."""

    def __init__(self) -> None:
        scene = Scene(rigid_options=RigidOptions(integrator="euler"))
        self.robot = scene.add_entity(morphs.MJCF(file=package_file("gymnasium", "ant.xml")))
        scene.build()
        self.robot.set_qpos((0, 0, 0.6, 1, 0, 0, 0, 0, 1, 0, -1, 0, -1, 0, 1))
        super().__init__(scene, n_actions=8, max_steps=200, hold=5)

    def observe(self, model: Model, state: SimState, goal: None) -> Array:
        return self._sensed(state)

    def reward(
        self, model: Model, before: SimState, state: SimState, action: Array, goal: None
    ) -> Any:
        upright = self._in_base(state, (0, 0, 1))[2]
        return self._velocity(before, state)[0] + upright - 0.1 * jnp.sum(action**2)

    def is_over(self, model: Model, state: SimState, goal: None) -> Any:
        return self._in_base(state, (0, 0, 1))[2] < 0


class Quadruped(_Legged):
    """A Unitree Go2 walks along x at a random speed. Actions are targets for its joints' servos.

    Each episode has its own friction and its own mass of trunk.
    """

    _STANCE = np.tile((0, 0.8, -1.5), 4)

    def __init__(self) -> None:
        scene = Scene(SimOptions(dt=0.01), RigidOptions(enable_self_collision=False))
        scene.add_entity(morphs.Plane())
        file = package_file("example-robot-data", "go2.urdf")
        self.robot = scene.add_entity(morphs.URDF(file=file, pos=(0, 0, 0.6)))
        scene.build()
        self.robot.set_pos((0, 0, 0.35))
        self._legs = range(6, 18)
        self.robot.set_dofs_kp(40.0, self._legs)
        self.robot.set_dofs_kv(1.0, self._legs)
        self.robot.set_dofs_position(self._STANCE, self._legs)
        super().__init__(scene, n_actions=12, max_steps=200, hold=3)

    def vary(self, model: Model, key: Array) -> Any:
        friction, load = jax.random.uniform(key, (2,), minval=0.7, maxval=1.3)
        trunk = self.robot.base_link
        model = trunk.set_mass(load * trunk.get_mass(model=model), model=model)
        return self.robot.set_friction(friction, model=model)

    def aim(self, model: Model, key: Array) -> Array:
        return jax.random.uniform(key, minval=0.3, maxval=1.0)

    def act(self, model: Model, state: SimState, action: Array) -> Any:
        return self.robot.control_dofs_position(
            self._STANCE + 0.5 * action, self._legs, state=state
        )

    def observe(self, model: Model, state: SimState, goal: Array) -> Array:
        return jnp.hstack([self._sensed(state), goal])

    def reward(
        self, model: Model, before: SimState, state: SimState, action: Array, goal: Array
    ) -> Any:
        ahead, aside, _ = self._velocity(before, state)
        facing, upright = (self._in_base(state, np.eye(3)[k])[k] for k in (0, 2))
        crouch = (self.robot.get_pos(state=state)[2] - 0.3) / 0.2
        missed = 2 * (ahead - goal) ** 2 + aside**2 + crouch**2
        return facing + 2 * upright - missed - 0.02 * jnp.sum(action**2)

    def is_over(self, model: Model, state: SimState, goal: Array) -> Any:
        return (self._in_base(state, (0, 0, 1))[2] < 0.5) | (
            self.robot.get_pos(state=state)[2] < 0.15
        )
