"""Steer a rising puff of smoke to a target, with three fans.

python examples/steer_smoke.py [picture.png]
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
from matplotlib.figure import Figure

import jaxsim as js

STEPS, PHASES = 24, 3
TARGET = np.array([0.2, 0.0, 0.6])

js.init()
room = js.options.SFOptions(lower_bound=(-0.5, -0.125, 0), upper_bound=(0.5, 0.125, 1), res=24)
scene = js.Scene(js.options.SimOptions(dt=0.1), sf_options=room)
puff = scene.add_entity(
    js.morphs.Sphere(radius=0.1, pos=(-0.1, 0, 0.2)), js.materials.SF.Smoke(buoyancy=0.03)
)
fan = js.materials.SF.Smoke(density=0, jet_vel=(0, 0, 0), jet_rate=10)
places = [(-0.25, 0, 0.3), (0.0, 0, 0.45), (0.3, 0, 0.4)]
fans = [scene.add_entity(js.morphs.Sphere(radius=0.12, pos=place), fan) for place in places]
model, start = scene.build()
distances = jnp.sum((puff.cell_centers - TARGET) ** 2, axis=-1)


def control(model, state, blasts):
    for fan, (x, z) in zip(fans, blasts):
        state = fan.set_jet(vel=(x, 0, z), state=state)
    return state


def loss(blasts):
    """How far the smoke's centre is from the target, and how far all of it is."""
    final, _ = js.rollout(
        model, start, jnp.repeat(blasts, STEPS // PHASES, axis=0), control=control
    )
    density = puff.get_density(state=final)
    miss = jnp.sum((puff.get_com(model=model, state=final) - TARGET) ** 2)
    return miss + 3 * jnp.sum(density * distances) / jnp.sum(density), final


optimiser = optax.adam(optax.cosine_decay_schedule(0.06, 30), b1=0.7)
slope_of = jax.jit(jax.value_and_grad(loss, has_aux=True))
blasts = jnp.zeros((PHASES, len(fans), 2))
memory, runs = optimiser.init(blasts), []
for _ in range(30):
    (value, final), slope = slope_of(blasts)
    js.check(final)
    runs.append((float(value), final))
    change, memory = optimiser.update(slope, memory)
    blasts += change
ends = {"fans off": runs[0][1], "steered": min(runs, key=lambda run: run[0])[1]}
before, after = (
    jnp.linalg.norm(puff.get_com(model=model, state=x) - TARGET) for x in ends.values()
)
print(f"The smoke's centre misses by {after:.3f} m, from {before:.3f} m")

figure = Figure((12, 4), layout="constrained")
*views, curve = figure.subplots(1, 3)
for view, (title, state) in zip(views, ends.items()):
    seen = puff.get_density(state=state).sum(axis=1).T
    view.imshow(
        seen, cmap="Greys", origin="lower", extent=(-0.5, 0.5, 0, 1), interpolation="bicubic"
    )
    view.plot(*TARGET[::2], "r+", markersize=18, label="target")
    view.plot(*jnp.array(places)[:, ::2].T, "bo", fillstyle="none", markersize=18, label="fans")
    view.set(title=title, xlabel="x, m", ylabel="z, m")
views[0].legend(markerscale=0.5)
curve.plot([run[0] for run in runs])
curve.set(xlabel="iteration", ylabel="loss, m$^2$", ylim=0)
figure.savefig(sys.argv[1] if sys.argv[1:] else "steer_smoke.png")
