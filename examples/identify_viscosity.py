"""Recover the viscosity of a syrup from the way a block of it slumps.

python examples/identify_viscosity.py [picture.png]
"""

import sys

import jax
import jax.numpy as jnp
from matplotlib.figure import Figure

import jaxsim as js

TRUTH, START, STEPS = 2.0, 0.7, 16  # much longer, and the jostling of particles spoils the gradient

js.init()
trough = js.options.SPHOptions(
    lower_bound=(0, 0, 0), upper_bound=(0.4, 0.05, 0.2), particle_size=0.01, boundary="no_slip"
)
scene = js.Scene(sph_options=trough)
block = js.morphs.Box(size=(0.06, 0.05, 0.1), pos=(0.03, 0.025, 0.05))
syrup = scene.add_entity(block, js.materials.SPH.Liquid(rho=1300, mu=START))
model, start = scene.build()


def slump(log_mu):
    """How far its centre has gone after each step, and where its particles end."""
    final, path = js.rollout(
        syrup.set_material(mu=jnp.exp(log_mu), model=model),
        start,
        n_steps=STEPS,
        observe=lambda model, state: syrup.get_com(model=model, state=state)[0],
    )
    return path, final


# With one unknown, forward mode gives the whole Jacobian, and so a step of Gauss and Newton.
with_slope = jax.jit(lambda x: jax.jvp(slump, (x,), (jnp.ones_like(x),), has_aux=True))
measured, _, seen = with_slope(jnp.log(TRUTH))
guesses, runs = [START], []
for _ in range(5):
    path, slope, final = with_slope(jnp.log(guesses[-1]))
    js.check(final)
    runs.append((path, final))
    guesses.append(guesses[-1] * float(jnp.exp(slope @ (measured - path) / (slope @ slope))))
print(f"mu = {guesses[-1]:.4f} Pa s, from {START:.1f}; the truth is {TRUTH:.1f}")

figure = Figure((12, 3.6), layout="constrained")
side, history, fit = figure.subplots(1, 3)
times = scene.dt * jnp.arange(1, STEPS + 1)
for label, (path, final) in {"first guess": runs[0], "fitted": runs[-1]}.items():
    side.scatter(*syrup.get_particles_pos(state=final)[:, ::2].T, s=40, alpha=0.5, label=label)
    history.plot(times, path, label=label)
side.scatter(*syrup.get_particles_pos(state=seen)[:, ::2].T, s=3, color="black", label="measured")
history.plot(times, measured, "k.")
side.set(aspect="equal", xlabel="x, m", ylabel="z, m")
side.legend()
history.set(xlabel="time, s", ylabel="x of the centre, m")
fit.axhline(TRUTH, color="black", linewidth=0.8)
fit.plot(guesses, "o-")
fit.set(xlabel="iteration", ylabel="viscosity, Pa s")
figure.savefig(sys.argv[1] if sys.argv[1:] else "identify_viscosity.png")
