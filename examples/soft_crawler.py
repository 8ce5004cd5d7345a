"""Teach a soft slug to crawl, by gradient descent on the rhythm of its muscles.

python examples/soft_crawler.py [picture.png]
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from tqdm import trange

import jaxsim as js

LENGTH, HEIGHT, SEGMENTS = 0.24, 0.04, 4
STEPS, DT, HERTZ = 100, 0.01, 3.0

js.init()
scene = js.Scene(js.options.SimOptions(dt=DT, stiffness_headroom=2))
scene.add_entity(js.morphs.Plane())
slug = scene.add_entity(
    js.morphs.Box(size=(LENGTH, 0.06, HEIGHT), pos=(0, 0, HEIGHT / 2), resolution=(12, 2, 2)),
    js.materials.FEM.Muscle(
        E=3e4, nu=0.3, friction=0.6, damping=2e-3, n_groups=2 * SEGMENTS, muscle_direction=(1, 0, 0)
    ),
)
scene.build()

# Each segment has a muscle along its back and one along its belly.
x, _, z = np.asarray(slug.get_particles_pos())[slug.elems].mean(axis=1).T
groups = 2 * ((x / LENGTH + 0.5) * SEGMENTS).astype(int) + (z > HEIGHT / 2)
slug.set_muscle(groups)
model, start = scene.model, scene.get_state()
phase = 2 * np.pi * HERTZ * DT * np.arange(STEPS)
waves = jnp.stack([jnp.sin(phase), jnp.cos(phase)], axis=1) * np.minimum(phase / np.pi, 1)[:, None]


def crawl(gait):
    """`gait` weighs a sine and a cosine for each muscle."""
    actuation = 0.3 * jnp.tanh(waves @ gait)
    final, shapes = js.rollout(
        model,
        start,
        actuation,
        control=lambda model, state, a: slug.set_actuation(a, state=state),
        observe=lambda model, state: slug.get_particles_pos(state=state),
    )
    return slug.get_com(model=model, state=final)[0], (final, shapes, actuation)


optimiser = optax.chain(optax.clip_by_global_norm(0.1), optax.adam(0.08))
evaluate = jax.jit(jax.value_and_grad(crawl, has_aux=True))
gait = 0.3 * jax.random.normal(jax.random.key(0), (2, 2 * SEGMENTS))
memory, runs = optimiser.init(gait), []
for _ in trange(40, disable=None):
    (distance, (final, *motion)), slope = evaluate(gait)
    js.check(final)
    runs.append((float(distance), *motion))
    change, memory = optimiser.update(-slope, memory)
    gait += change
first, best = runs[0], max(runs, key=lambda run: run[0])
print(f"In {STEPS * DT:g} s the first gait goes {first[0]:.4f} m, and the best {best[0]:.4f} m.")

figure = Figure((10, 5), layout="constrained")
panels = figure.subplot_mosaic([["first", "curve"], ["best", "curve"]], width_ratios=(2, 1))
in_front = np.asarray(slug.get_particles_pos())[slug.elems, 1] < -0.029
is_side = in_front.sum(axis=1) == 3
faces = slug.elems[in_front & is_side[:, None]].reshape(-1, 3)
for name, (_, shapes, actuation) in (("first", first), ("best", best)):
    for row, step in enumerate(range(STEPS - 1, 0, -25)):
        outline = np.asarray(shapes[step])[faces][..., ::2] + (0, 0.08 * row)
        colours = actuation[step, groups[is_side]]
        panels[name].add_collection(
            PolyCollection(
                outline, array=colours, cmap="coolwarm", clim=(-0.3, 0.3), ec="k", lw=0.2
            )
        )
        panels[name].axhline(0.08 * row, color="grey", linewidth=0.8)
    panels[name].set(xlim=(-0.2, best[0] + 0.2), ylim=(-0.01, 0.32), aspect=1, yticks=[])
    panels[name].set_title(f"The {name} gait, every quarter second; red contracts", fontsize=10)
panels["curve"].plot([run[0] for run in runs])
panels["curve"].set(xlabel="iteration", ylabel="distance, m")
figure.savefig(sys.argv[1] if sys.argv[1:] else "soft_crawler.png")
