"""Learn to fling a towel by two corners, so that it lands flat on a mark beyond reach.

python examples/fling_cloth.py [picture.png]
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
from matplotlib.figure import Figure

import jaxsim as js

HELD, STEPS, KNOTS, CELLS, ROUNDS = 40, 110, 4, 6, 50
MARK = np.array([0.8, 0.2, 0.0])
REACH = 0.55  # of the hands, from where they start
CORNERS = [CELLS * (CELLS + 1), (CELLS + 1) ** 2 - 1]

js.init()
scene = js.Scene(pbd_options=js.options.PBDOptions(substeps=8))
scene.add_entity(js.morphs.Plane())
sheet = js.morphs.Sheet(size=(0.4, 0.4), resolution=CELLS, pos=(0, 0, 0.002))
towel = scene.add_entity(sheet, js.materials.PBD.Cloth(rho=0.5, bending_compliance=300))
model, start = scene.build()
flat = towel.get_particles_pos()
goal = flat * jnp.array([1, 1, 0]) + MARK


def fling(speeds):
    """The towel after each step. The hands move at `speeds`, given at a few times, and let go."""
    times = jnp.linspace(0, KNOTS, HELD)
    knots = jnp.concatenate([jnp.zeros((1, 3)), speeds])
    velocity = jax.vmap(lambda v: jnp.interp(times, jnp.arange(KNOTS + 1), v), 1, 1)(knots)
    way = jnp.cumsum(velocity, axis=0) * scene.dt

    def control(model, state, step):
        hands = flat[jnp.array(CORNERS)] + way[jnp.minimum(step, HELD - 1)]
        held = towel.fix_particles(CORNERS, target_poss=hands, state=state)
        return js.reset(held, towel.release_particles(state=state), step >= HELD)

    def observe(model, state):
        return towel.get_particles_pos(state=state)

    return js.rollout(model, start, jnp.arange(STEPS), control=control, observe=observe), way


def loss(speeds):
    (final, path), way = fling(speeds)
    miss = jnp.sqrt(jnp.mean(jnp.sum((path[-1] - goal) ** 2, axis=1)))
    too_far = jnp.maximum(jnp.linalg.norm(way[1:], axis=1) - REACH, 0)
    return miss + 3 * jnp.mean(too_far**2 + jnp.minimum(way[1:, 2], 0) ** 2), (miss, final, path)


# A towel that tumbles has a huge gradient, which says little. Clipping keeps it from taking over.
rate = optax.cosine_decay_schedule(0.07, ROUNDS)
optimiser = optax.chain(optax.clip_by_global_norm(0.1), optax.adam(rate, b1=0.6))
slope_of = jax.jit(jax.grad(loss, has_aux=True))
speeds = jnp.tile(jnp.array([0.3, 0.0, 0.3]), (KNOTS, 1))
memory, misses = optimiser.init(speeds), []
for _ in range(ROUNDS):
    slope, (miss, final, path) = slope_of(speeds)
    js.check(final)
    misses.append(miss)
    change, memory = optimiser.update(slope, memory)
    speeds += change
print(f"The towel misses by {miss:.3f} m, from {misses[0]:.3f} m")

figure = Figure((12, 4), layout="constrained")
view = figure.add_subplot(1, 3, (1, 2), projection="3d", computed_zorder=False)
view.plot(*goal[jnp.array([0, CELLS, *CORNERS[::-1], 0])].T, "r--", label="mark", zorder=200)
for step in (0, 25, 45, STEPS - 1):
    view.plot_trisurf(*path[step].T, triangles=towel.surface_triangles, alpha=0.85, zorder=step)
view.set(xlabel="x, m", ylabel="y, m", yticks=[0, 0.4], zticks=[0, 0.2], aspect="equal")
view.set_box_aspect(view.get_box_aspect(), zoom=1.4)
view.view_init(22, -70)
view.legend()
curve = figure.add_subplot(1, 3, 3)
curve.plot(misses)
curve.set(xlabel="iteration", ylabel="miss, root mean square, m", ylim=0)
figure.savefig(sys.argv[1] if sys.argv[1:] else "fling_cloth.png")
