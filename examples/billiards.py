"""Find the shot that pots a ball off a cushion, by the gradient through both impacts.

python examples/billiards.py [picture.png]
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle

import jaxsim as js

RADIUS, WIDTH, STEPS = 0.0286, 1.12, 130
POCKET = np.array([0.55, -0.45])

js.init()
scene = js.Scene(js.options.SimOptions(substeps=4))
scene.add_entity(js.morphs.Plane(), js.materials.Rigid(friction=0.2))
# Friction in an impact would make a ball hop, and the chatter after it would roughen the gradient.
ivory = js.materials.Rigid(rho=1700, friction=0, restitution=0.95, rolling_friction=3e-4)
cue = scene.add_entity(js.morphs.Sphere(radius=RADIUS, pos=(-0.5, 0, RADIUS)), ivory)
red = scene.add_entity(js.morphs.Sphere(radius=RADIUS, pos=(0, 0.25, RADIUS)), ivory)
for side in (-1, 1):
    for pos, euler in (((0, WIDTH / 2, 0), (90, 0, 0)), ((WIDTH, 0, 0), (0, -90, 0))):
        cushion = js.morphs.Plane(pos=np.multiply(pos, side), euler=np.multiply(euler, side))
        scene.add_entity(cushion)
model, start = scene.build()


def miss(shot):
    """How far from the pocket the red ball ends. A shot is a speed, and an angle in 0.02 rad."""
    velocity = shot[0] * jnp.array([jnp.cos(shot[1] / 50), jnp.sin(shot[1] / 50), 0, 0, 0, 0])
    final, paths = js.rollout(
        model,
        cue.set_qvel(velocity, state=start),
        n_steps=STEPS,
        observe=lambda _, state: jnp.stack([b.get_pos(state=state)[:2] for b in (cue, red)]),
    )
    return paths[-1, 1] - POCKET, (paths, final)


# Two unknowns and two equations: forward mode gives the Jacobian, and so a damped Newton step.
with_slopes = jax.jit(jax.jacfwd(lambda shot: (miss(shot)[0], miss(shot)), has_aux=True))
shot, tries = jnp.array([2.0, 50 * np.radians(22)]), []
for _ in range(16):
    slopes, (error, (paths, final)) = with_slopes(shot)
    js.check(final)
    tries.append((float(jnp.linalg.norm(error)), paths, shot))
    step = -jnp.linalg.solve(slopes, error)
    shot += step * jnp.minimum(0.6, 0.7 / jnp.linalg.norm(step))
best, paths, shot = min(tries, key=lambda row: row[0])
print(f"missed by {best:.4f} m, from {tries[0][0]:.4f} m")

figure = Figure((12, 4), layout="constrained")
table, history = figure.subplots(1, 2, width_ratios=(2, 1))
table.add_patch(Rectangle((-WIDTH, -WIDTH / 2), 2 * WIDTH, WIDTH, color="darkgreen"))
table.add_patch(Circle(POCKET, 0.055, color="black"))
for k, color in enumerate(("white", "red")):
    table.plot(*tries[0][1][:, k].T, ":", color=color, label="first shot" * k)
    table.plot(*paths[:, k].T, color=color, label="found" * k)
    table.add_patch(Circle(paths[-1, k], RADIUS, color=color, zorder=3))
table.set(aspect="equal", title=f"{shot[0]:.2f} m/s at {np.degrees(shot[1] / 50):.2f}°")
table.legend(loc="lower left")
history.semilogy([row[0] for row in tries], "o-")
history.set(xlabel="iteration", ylabel="miss, m")
figure.savefig(sys.argv[1] if sys.argv[1:] else "billiards.png")
