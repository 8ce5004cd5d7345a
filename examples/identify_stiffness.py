"""Recover Young's modulus from the way a dropped jelly wobbles, in MPM and in FEM.

python examples/identify_stiffness.py [picture.png]
"""

import sys

import jax
import jax.numpy as jnp
import optax
from matplotlib.figure import Figure

import jaxsim as js

TRUTH, START, STEPS, DT = 4e4, 2e4, 30, 0.004


def fit(kind):
    """The guesses of E, and the jelly's height over time: first, last and measured."""
    tray = js.options.MPMOptions(
        lower_bound=(-0.15, -0.15, 0), upper_bound=(0.15, 0.15, 0.2), grid_density=40
    )
    scene = js.Scene(js.options.SimOptions(dt=DT), mpm_options=tray)
    scene.add_entity(js.morphs.Plane())
    shape = js.morphs.Box(size=(0.1, 0.1, 0.1), pos=(0, 0, 0.06))
    jelly = scene.add_entity(shape, kind.Elastic(E=START, nu=0.3, friction=0.3))
    model, start = scene.build()
    start = jelly.set_velocity((0, 0, -0.5), state=start)

    @jax.jit
    def heights(young):
        _, path = js.rollout(
            jelly.set_material(E=young, model=model),
            start,
            n_steps=STEPS,
            observe=lambda model, state: jelly.get_com(model=model, state=state)[2],
        )
        return path

    measured = heights(TRUTH)
    optimiser = optax.adam(optax.cosine_decay_schedule(0.15, 40), b1=0.6)

    @jax.jit
    def improve(log_young, memory):
        slope = jax.grad(lambda x: jnp.mean((1e3 * (heights(jnp.exp(x)) - measured)) ** 2))(
            log_young
        )
        change, memory = optimiser.update(slope, memory)
        return log_young + change, memory

    log_young, guesses = jnp.log(jnp.array(START, float)), [START]
    memory = optimiser.init(log_young)
    for _ in range(40):
        log_young, memory = improve(log_young, memory)
        guesses.append(float(jnp.exp(log_young)))
    return guesses, [heights(START), heights(guesses[-1]), measured]


js.init()
figure = Figure((9, 6), layout="constrained")
for kind, (left, right) in zip((js.materials.MPM, js.materials.FEM), figure.subplots(2, 2)):
    guesses, (first, last, measured) = fit(kind)
    print(f"{kind.__name__}: E = {guesses[-1]:.0f} Pa, from {START:.0f}; the truth is {TRUTH:.0f}")
    times = DT * jnp.arange(1, STEPS + 1)
    left.plot(times, measured, "k.", label="measured")
    left.plot(times, first, "--", label="first guess")
    left.plot(times, last, label="fitted")
    left.set(title=kind.__name__, xlabel="time, s", ylabel="height of the centre, m")
    left.legend()
    right.axhline(TRUTH, color="black", linewidth=0.8)
    right.plot(guesses)
    right.set(xlabel="iteration", ylabel="E, Pa")
figure.savefig(sys.argv[1] if sys.argv[1:] else "identify_stiffness.png")
