"""Swing a cart-pole up with iLQR, from small random pushes.

python examples/swing_up.py [picture.png] [seed]
"""

import sys

import jax.numpy as jnp
import numpy as np
from matplotlib.figure import Figure

import jaxsim as js

js.init()
picture, seed = (*sys.argv[1:], *("swing_up.png", 0)[len(sys.argv) - 1 :])
task = js.envs.CartPole()
robot = task.robot


def distance(model, state):
    """From upright and at rest, in the middle of the rail."""
    (x, angle), qvel = robot.get_qpos(state=state), robot.get_qvel(state=state)
    return x**2 + 2 * (1 - jnp.cos(angle)) + 0.05 * jnp.sum(qvel**2)


problem = js.optim.Problem(
    task.model,
    task.start,
    control=lambda model, state, u: robot.control_actuators(u, state=state),
    cost=lambda model, state, u: 0.1 * distance(model, state) + 0.1 * jnp.sum(u**2),
    final_cost=lambda model, state: 100 * distance(model, state),
    bounds=(-1, 1),
    hold=4,
)
guess = 0.1 * np.random.default_rng(int(seed)).normal(size=(75, 1))
solution = js.optim.solve(problem, js.optim.ILQR(), guess, iterations=100)
states = problem.rollout(solution.controls, feedback=solution.feedback)  # upright is unstable
x, angle = np.asarray(robot.get_qpos(state=states)).T
lean, spin = np.arctan2(np.sin(angle[-1]), np.cos(angle[-1])), robot.get_qvel(state=states)[-1, 1]
print(f"The pole ends {abs(lean):.4f} rad from upright, and turns at {abs(spin):.4f} rad/s.")

figure = Figure((12, 3.5), layout="constrained")
strobe, push, curve = figure.subplots(1, 3)
for k in range(0, len(x), 2):
    tip = x[k] + 0.6 * np.sin(angle[k]), 0.6 * np.cos(angle[k])
    strobe.plot((x[k], tip[0]), (0, tip[1]), "C1", alpha=0.15 + 0.85 * k / len(x))
strobe.set(aspect=1, xlabel="x, m", title="The pole; darker is later")
push.step(states.time, solution.controls)
push.set(xlabel="time, s", title="The control")
curve.semilogy(solution.history)
curve.set(xlabel="iteration", title="The cost")
figure.savefig(picture)
