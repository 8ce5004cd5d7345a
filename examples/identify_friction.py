"""Recover a ball's friction from its path, by gradient descent through contact."""

import jax
import jax.numpy as jnp
import optax

import jaxsim as js

js.init()
scene = js.Scene(js.options.SimOptions(dt=0.002))
scene.add_entity(js.morphs.Plane())
ball = scene.add_entity(js.morphs.Sphere(radius=0.1, pos=(0, 0, 0.1)))
model, start = scene.build()
thrown = ball.set_qvel([1.0, 0, 0, 0, 0, 0], state=start)


def path(friction):
    """Where the ball is at each step, as it slides and begins to roll."""
    guess = ball.set_friction(friction, model=model)
    return js.rollout(guess, thrown, n_steps=150, observe=lambda _, s: ball.get_pos(state=s)[0])[1]


truth = 0.08
observed = path(truth)
optimiser = optax.adam(optax.cosine_decay_schedule(0.2, 100))


@jax.jit
def improve(log_friction, memory):
    gradient = jax.grad(lambda x: jnp.sum((path(jnp.exp(x)) - observed) ** 2))(log_friction)
    update, memory = optimiser.update(gradient, memory)
    return log_friction + update, memory


log_friction = jnp.log(jnp.float32(0.02))
memory = optimiser.init(log_friction)
for _ in range(100):
    log_friction, memory = improve(log_friction, memory)
print(f"friction {jnp.exp(log_friction):.3f}; the true value is {truth:.3f}")
