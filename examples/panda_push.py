"""A Panda pushes a box to a random goal, by gradient descent through its contacts.

python examples/panda_push.py [picture.png] [seed]
"""

import importlib.metadata
import sys

import jax.numpy as jnp
import numpy as np
import optax
from matplotlib.figure import Figure

import jaxsim as js

BOX, ROWS, HOLD = np.array([0.45, 0, 0.03]), 30, 4


def task(seed):
    """The scene, the box, the goal, the problem and a guess: to stay where it is."""
    random, files = np.random.default_rng(seed), importlib.metadata.files("example-robot-data")
    bearing = random.uniform(-0.5, 0.5)
    goal = BOX[:2] + random.uniform(0.12, 0.18) * np.array([np.cos(bearing), np.sin(bearing)])
    scene = js.Scene(rigid_options=js.options.RigidOptions(enable_self_collision=False))
    scene.add_entity(js.morphs.Plane(contype=2, conaffinity=2))
    box = js.morphs.Box(size=(0.08, 0.08, 0.06), pos=BOX, contype=3, conaffinity=3)
    box = scene.add_entity(box, js.materials.Rigid(rho=500, friction=0.3))
    urdf = next(file for file in files if file.name == "panda.urdf").locate()
    arm = js.morphs.URDF(file=urdf, fixed=True, contype=1, conaffinity=1)
    robot = scene.add_entity(arm, js.materials.Rigid(friction=0.3))
    scene.build()
    robot.set_dofs_kp((4000, 4000, 3000, 3000, 500, 500, 200, 400, 400))
    robot.set_dofs_kv((200, 200, 100, 100, 20, 20, 5, 20, 20))
    robot.set_qpos((0, 0.3, 0, -2.5, 0, 2.8, 0.8, 0.015, 0.015))
    tip = robot.get_link("panda_hand_tcp")
    home = robot.inverse_kinematics(tip, BOX - (0.09, 0, 0.005), (0, 1, 0, 0))
    robot.set_qpos(home)

    def control(model, state, u):
        return robot.control_dofs_position(home.at[:7].add(u), state=state)

    def miss(state):
        return jnp.sum((box.get_pos(state=state)[:2] - goal) ** 2)

    def cost(model, state, u):
        """The tip is drawn to the back of the box, since with no contact there is no gradient."""
        behind = box.get_pos(state=state) - np.array([0.04, 0, 0.005])
        astray = jnp.sum((tip.get_pos(state=state) - behind) ** 2 * np.array([0.3, 0.3, 3]))
        return (10 * astray + 1e-3 * jnp.sum(robot.get_qvel(state=state) ** 2)) / ROWS

    def final_cost(model, state):
        return 10 * miss(state) + 0.1 * jnp.sum(box.get_vel(state=state) ** 2)

    given = {"control": control, "cost": cost, "final_cost": final_cost, "hold": HOLD}
    problem = js.optim.Problem(scene.model, scene.get_state(), bounds=(-1, 1), **given)
    return scene, box, goal, problem, np.zeros((ROWS, 7))


SEARCH = {"iterations": 150, "starts": 2, "spread": 0.01}
SPLINE = js.optim.Spline(4, degree=2)
DESCENT = js.optim.Shooting(
    optax.chain(
        optax.clip_by_global_norm(0.3),
        optax.adam(optax.cosine_decay_schedule(0.008, 150, 0.1), 0.8),
    ),
    spline=SPLINE,
)


def main(picture="panda_push.png", seed=0):
    js.init()
    scene, box, goal, problem, guess = task(int(seed))
    solution = js.optim.solve(problem, DESCENT, guess, seed=int(seed), **SEARCH)
    states = problem.rollout(solution.controls)
    before, after = (np.linalg.norm(x[:2] - goal) for x in (BOX, box.get_pos(state=states)[-1]))
    print(f"The box starts {before:.4f} m from its goal, and ends {after:.4f} m from it.")

    scene.draw_debug_sphere((*goal, 0.075), 0.012, (0.1, 0.7, 0.2, 1))
    camera = scene.add_camera(
        res=(360, 360), pos=(1, -0.9, 0.6), lookat=(0.45, 0, 0.15), debug=True
    )
    figure = Figure((12, 3.2), layout="constrained")
    *views, curve = figure.subplots(1, 4)
    for view, row in zip(views, (0, ROWS // 2, ROWS - 1)):
        view.imshow(camera.render(state=js.take(states, row), antialiasing=True).rgb)
        view.set(title=f"{states.time[row]:.1f} s", xticks=[], yticks=[])
    curve.semilogy(solution.history)
    curve.set(xlabel="iteration", title="The cost of each start")
    figure.savefig(picture)


if __name__ == "__main__":
    main(*sys.argv[1:])
