"""Find a push by gradient, from a first guess in which the pusher stands still and touches nothing.

python examples/push_from_afar.py [picture.png]
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle

import jaxsim as js

GOAL, KNOTS, STEPS = np.array([0.4, 0.08]), 4, 100

js.init()
# Without `gradient_reach`, the first gradient is exactly zero.
scene = js.Scene(rigid_options=js.options.RigidOptions(gradient_reach=0.3))
scene.add_entity(js.morphs.Plane(contype=1, conaffinity=1))
crate = js.morphs.Box(size=(0.1, 0.1, 0.06), pos=(0.2, 0, 0.03))
crate = scene.add_entity(crate, js.materials.Rigid(rho=500, friction=0.5))
pusher = js.morphs.Sphere(radius=0.025, pos=(0, 0, 0.03), contype=2, conaffinity=2)
pusher = scene.add_entity(pusher, js.materials.Rigid(friction=0.5))
scene.build()
pusher.set_dofs_kv(200.0)
model, start = scene.model, scene.get_state()


def loss(knots):
    """The crate's distance from the goal, squared. Each knot is a velocity of the pusher."""
    velocities = jnp.pad(jnp.repeat(knots, STEPS // KNOTS, axis=0), ((0, 20), (0, 4)))
    final, paths = js.rollout(
        model,
        start,
        velocities,
        control=lambda _, state, v: pusher.control_dofs_velocity(v, state=state),
        observe=lambda _, state: jnp.stack([e.get_qpos(state=state) for e in (crate, pusher)]),
    )
    return jnp.sum((paths[-1, 0, :2] - GOAL) ** 2), (paths, final)


with_gradient = jax.jit(jax.value_and_grad(loss, has_aux=True))
optimizer, knots = optax.adam(optax.cosine_decay_schedule(0.03, 80), b1=0.7), jnp.zeros((KNOTS, 2))
moments, tries = optimizer.init(knots), []
for _ in range(80):
    (value, (paths, final)), gradient = with_gradient(knots)
    js.check(final)
    tries.append((float(value) ** 0.5, paths))
    updates, moments = optimizer.update(gradient, moments)
    knots = optax.apply_updates(knots, updates)
best, paths = min(tries, key=lambda row: row[0])
print(f"the crate ends {best:.4f} m from the goal, from {tries[0][0]:.4f} m")

figure = Figure((11, 4), layout="constrained")
above, history = figure.subplots(1, 2, width_ratios=(3, 2))
for (x, y, _, w, _, _, z), ball in np.asarray(paths[::17]):
    pose = {"angle": np.degrees(2 * np.arctan2(z, w)), "rotation_point": "center"}
    above.add_patch(Rectangle((x - 0.05, y - 0.05), 0.1, 0.1, fill=False, color="C1", **pose))
    above.add_patch(Circle(ball[:2], 0.025, alpha=0.4))
above.plot(*GOAL, "k+", markersize=14)
above.set(aspect="equal", xlabel="x, m", ylabel="y, m")
history.semilogy([row[0] for row in tries])
history.set(xlabel="iteration", ylabel="distance from the goal, m")
figure.savefig(sys.argv[1] if sys.argv[1:] else "push_from_afar.png")
