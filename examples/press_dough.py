"""Find the path of a rolling pin that presses a block of dough into a wedge.

python examples/press_dough.py [picture.png]
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from tqdm import trange

import jaxsim as js

STEPS, KNOTS, ROUNDS = 70, 6, 24
BLOCK, RADIUS, SPACING = np.array([0.08, 0.02, 0.04]), 0.025, 0.005
ENDS, HEIGHTS = (0, 0.12), (0.04, 0.04 / 3)  # of the wedge, which has the block's volume

js.init()
tin = js.options.MPMOptions(
    lower_bound=(0, 0, 0), upper_bound=(0.2, BLOCK[1], 0.1), grid_density=0.5 / SPACING
)
scene = js.Scene(js.options.SimOptions(stiffness_headroom=1), mpm_options=tin)
scene.add_entity(js.morphs.Plane(), js.materials.Rigid(friction=0.4))
dough = scene.add_entity(
    js.morphs.Box(size=BLOCK, pos=BLOCK / 2),
    js.materials.MPM.ElastoPlastic(E=3e4, nu=0.4, von_mises_yield_stress=1500, friction=0),
)
home = jnp.array([0.02, BLOCK[1] / 2, BLOCK[2] + RADIUS])
pin = scene.add_entity(
    js.morphs.Cylinder(radius=RADIUS, height=0.06, pos=home, euler=(90, 0, 0)),
    js.materials.Tool(friction=0.05),
)
model, start = scene.build()

# The walls of the tin keep the width, so shapes are compared from the side.
x, z = np.mgrid[SPACING / 2 : 0.16 : SPACING, SPACING / 2 : 0.06 : SPACING].reshape(2, -1)
pixels = np.stack([x, z], axis=1)


def is_in_wedge(points):
    return points[:, 1] < np.interp(points[:, 0], ENDS, HEIGHTS, right=0)


def blurred(points):
    apart = jnp.sum((points[:, None] - pixels) ** 2, axis=2)
    return jnp.exp(-apart / (2 * SPACING**2)).mean(axis=0)


def press(knots):
    """The pin goes through `knots`, given as x and z, and then lifts off."""
    knots = jnp.concatenate([home[None, ::2], knots, knots[-1:] + jnp.array([0, 0.02])])
    times = jnp.linspace(0, KNOTS + 1, STEPS)
    path = jax.vmap(lambda v: jnp.interp(times, jnp.arange(KNOTS + 2), v), 1, 1)(knots)

    def control(model, state, at):
        return pin.move_to(home.at[::2].set(at), model=model, state=state)

    return js.rollout(model, start, path, control=control)[0], path


def loss(knots):
    final, path = press(knots)
    shape = dough.get_particles_pos(state=final)[:, ::2]
    goal = blurred(pixels[is_in_wedge(pixels)])
    return jnp.linalg.norm(blurred(shape) - goal) / jnp.linalg.norm(goal), (final, shape, path)


rate = optax.cosine_decay_schedule(0.003, ROUNDS)
optimiser = optax.chain(optax.clip_by_global_norm(10), optax.adam(rate, b1=0.6))
evaluate = jax.jit(jax.value_and_grad(loss, has_aux=True))
knots = jnp.linspace(home[::2], home[::2] + jnp.array([0.07, -0.005]), KNOTS + 1)[1:]
memory, runs = optimiser.init(knots), []
for _ in trange(ROUNDS, disable=None):
    (error, (final, shape, path)), slope = evaluate(knots)
    js.check(final)
    runs.append((float(error), np.asarray(shape), path))
    change, memory = optimiser.update(slope, memory)
    knots += change
first, best = runs[0], min(runs, key=lambda run: run[0])
before, after = (1 - is_in_wedge(run[1]).mean() for run in (first, best))
print(f"{after:.1%} of the dough lies outside the wedge, from {before:.1%}.")
print(f"The error of the shape is {best[0]:.3f}, from {first[0]:.3f}.")

figure = Figure((10, 6), layout="constrained")
*views, curve = figure.subplots(2, 2).flat
unpressed = None, dough.get_particles_pos()[:, ::2], home[None, ::2]
stages = {"The start": unpressed, "The first guess": first, "The result": best}
for view, (title, (_, shape, path)) in zip(views, stages.items()):
    view.scatter(*shape.T, s=110, color="wheat", ec="tan")
    view.fill((*ENDS, *ENDS[::-1]), (*HEIGHTS, 0, 0), fill=False, ec="r", ls="--", label="target")
    view.add_patch(Circle(path[path[:, 1].argmin()], RADIUS, fill=False, label="pin at its lowest"))
    view.plot(*path.T, label="path of its axis")
    view.set(title=title, xlabel="x, m", ylabel="z, m", xlim=(0, 0.16), ylim=(0, 0.095), aspect=1)
views[0].legend()
curve.plot([run[0] for run in runs])
curve.set(xlabel="iteration", ylabel="relative error of the shape", ylim=0)
figure.savefig(sys.argv[1] if sys.argv[1:] else "press_dough.png")
