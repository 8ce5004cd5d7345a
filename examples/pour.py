"""Learn where to carry a jug and how to tilt it, so that its syrup lands in a cup.

python examples/pour.py [picture.png]
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.scipy.spatial.transform import Rotation
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from tqdm import trange

import jaxsim as js

STEPS, KNOTS, ROUNDS = 100, 4, 12
JUG, CUP = np.array([0.0, 0.0, 0.17]), np.array([0.16, 0.04, 0.035])  # their centres
JUG_SIDE, CUP_SIDE, WALL = 0.05, 0.07, 0.002


def open_box(side):
    """The centres and sizes of a bottom and four walls."""
    axes = np.array([(0, 0, -1), (1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)])
    return axes * (side + WALL) / 2, np.where(axes, WALL, side + 2 * WALL)


js.init()
room = js.options.MPMOptions(
    lower_bound=(-0.1, -0.12, 0), upper_bound=(0.3, 0.12, 0.3), grid_density=80
)
scene = js.Scene(js.options.SimOptions(stiffness_headroom=1), mpm_options=room)
jug = [
    scene.add_entity(js.morphs.Box(size=size, pos=JUG + at), js.materials.Tool())
    for at, size in zip(*open_box(JUG_SIDE))
]
for at, size in zip(*open_box(CUP_SIDE)):
    scene.add_entity(js.morphs.Box(size=size, pos=CUP + at, fixed=True))
syrup = scene.add_entity(
    js.morphs.Box(size=np.array([1, 1, 0.75]) * JUG_SIDE, pos=JUG - (0, 0, JUG_SIDE / 8)),
    js.materials.MPM.Liquid(E=2e4, viscosity=0.5),
)
model, start = scene.build()


def pour(knots):
    """`knots` hold the jug's shift in x and y, in decimetres, and its tilt, at a few times."""
    times = jnp.linspace(0, KNOTS, STEPS)
    knots = jnp.concatenate([jnp.zeros((1, 3)), knots])
    x, y, tilt = jax.vmap(lambda v: jnp.interp(times, jnp.arange(KNOTS + 1), v), 1)(knots)
    poses = JUG + 0.1 * jnp.stack([x, y, 0 * x], axis=1), tilt

    def control(model, state, pose):
        pos, turn = pose[0], Rotation.from_euler("y", pose[1])
        quat = turn.as_quat(scalar_first=True)
        for wall, at in zip(jug, open_box(JUG_SIDE)[0]):
            state = wall.move_to(pos + turn.apply(at), quat, model=model, state=state)
        return state

    def observe(model, state):
        return syrup.get_particles_pos(state=state)

    return *js.rollout(model, start, poses, control=control, observe=observe), poses


def loss(knots):
    """How far from the cup's axis the drops come down to its rim, or else where they end.

    A splash has a gradient that says little, so nothing counts once a drop is below the rim.
    """
    final, drops, poses = pour(knots)
    height = drops[..., 2] - CUP[2] - CUP_SIDE / 2
    fallen = jax.lax.cummax(jnp.clip(1 - height / 0.03, 0, 1))
    aside = jnp.sum((drops[..., :2] - CUP[:2]) ** 2, axis=2)
    ends = aside[-1] + height[-1] ** 2
    miss = jnp.sum(jnp.diff(fallen, axis=0) * aside[1:], axis=0) + (1 - fallen[-1]) * ends
    return jnp.sqrt(miss.mean()), (final, drops, poses)


# A stream that splits on the rim has a huge gradient. Clipping keeps it from taking over.
rate = optax.cosine_decay_schedule(0.15, ROUNDS)
optimiser = optax.chain(optax.clip_by_global_norm(0.05), optax.adam(rate, b1=0.6))
evaluate = jax.jit(jax.value_and_grad(loss, has_aux=True))
knots = jnp.array([(0.1, 0, 0.7), (0.2, 0, 1.6), (0.2, 0, 2.1), (0.2, 0, 2.1)])
memory, runs = optimiser.init(knots), []
for _ in trange(ROUNDS, disable=None):
    (miss, (final, drops, poses)), slope = evaluate(knots)
    js.check(final)
    share = np.all(np.abs(drops[-1] - CUP) < CUP_SIDE / 2, axis=1).mean()
    runs.append((float(miss), share, np.asarray(drops), poses))
    change, memory = optimiser.update(slope, memory)
    knots += change
first, best = runs[0], min(runs, key=lambda run: run[0])
print(f"{best[1]:.1%} of the syrup lands in the cup, from {first[1]:.1%}.")

figure = Figure((14, 5.5), layout="constrained")
left, right = figure.subfigures(1, 2, width_ratios=(3.5, 1))
profile = np.array([(-1, 1), (-1, -1), (1, -1), (1, 1)]) / 2
for (*sides, top), name, run in zip(left.subplots(2, 3), ("first", "best"), (first, best)):
    _, share, drops, (places, tilts) = run
    for view, step in zip(sides, (STEPS // 2, 2 * STEPS // 3)):
        cos, sin = np.cos(tilts[step]), np.sin(tilts[step])
        view.plot(*(JUG_SIDE * profile @ [(cos, -sin), (sin, cos)] + places[step, ::2]).T, "k")
        view.plot(*(CUP_SIDE * profile + CUP[::2]).T, "r")
        view.scatter(*drops[step, :, ::2].T, s=8, color="darkorange")
        view.set(title=f"The {name} pour at {(step + 1) * scene.dt:.2f} s", ylabel="z, m")
        view.set(xlabel="x, m", xlim=(-0.1, 0.3), ylim=(0, 0.24), aspect=1)
    top.scatter(*drops[-1, :, :2].T, s=8, color="darkorange")
    top.add_patch(Rectangle(CUP[:2] - CUP_SIDE / 2, CUP_SIDE, CUP_SIDE, fill=False, ec="r", lw=1.5))
    top.set(title=f"From above: {share:.1%} in the cup", ylabel="y, m")
    top.set(xlabel="x, m", xlim=(-0.1, 0.3), ylim=(-0.12, 0.12), aspect=1)
for column, (curve, label) in enumerate(zip(right.subplots(2), ("miss, m", "share in the cup"))):
    curve.plot([run[column] for run in runs])
    curve.set(xlabel="iteration", ylabel=label, xticks=range(0, ROUNDS, 2), ylim=0)
figure.savefig(sys.argv[1] if sys.argv[1:] else "pour.png")
