"""Small networks as plain pytrees, and running statistics of what they are shown."""

import itertools

import jax
import jax.numpy as jnp


def network(key, sizes, last_gain=1.0):
    gains = [2**0.5] * (len(sizes) - 2) + [last_gain]
    keys, shapes = jax.random.split(key, len(gains)), itertools.pairwise(sizes)
    return [
        (jax.nn.initializers.orthogonal(gain)(key, shape), jnp.zeros(shape[1]))
        for key, shape, gain in zip(keys, shapes, gains)
    ]


def apply(layers, x):
    for weights, bias in layers[:-1]:
        x = jax.nn.elu(x @ weights + bias)
    return x @ layers[-1][0] + layers[-1][1]


def no_statistics(size):
    return jnp.zeros(size), jnp.ones(size), jnp.zeros(()) + 1e-4


def with_batch(statistics, batch):
    """The mean, the variance and the count, after more observations."""
    (mean, variance, count), batch = statistics, batch.reshape(-1, batch.shape[-1])
    share, shift = len(batch) / (count + len(batch)), batch.mean(axis=0) - mean
    variance = (1 - share) * (variance + share * shift**2) + share * batch.var(axis=0)
    return mean + share * shift, variance, count + len(batch)


def whitened(statistics, x):
    return jnp.clip((x - statistics[0]) / jnp.sqrt(statistics[1] + 1e-6), -10, 10)


def new_learner(env, key, n_envs, log_spread):
    """What both methods carry, but for their optimisers' states."""
    keys, n = jax.random.split(key, 4), env.n_observations
    actor = network(keys[0], (n, 128, 64, env.n_actions), 0.01)
    return {
        "actor": (actor, jnp.zeros(env.n_actions) + log_spread),
        "critic": network(keys[1], (n, 64, 64, 1)),
        "statistics": no_statistics(n),
        "episode": env.reset(keys[2], n_envs),
        "key": jax.random.key_data(keys[3]),
    }


def action(actor, statistics, observation, noise=0.0):
    """Before it is squashed to its range."""
    return apply(actor[0], whitened(statistics, observation)) + jnp.exp(actor[1]) * noise


def value(critic, statistics, observation):
    return apply(critic, whitened(statistics, observation))[..., 0]


def lambda_returns(steps, next_values, discount, decay):
    """TD(lambda). An episode that is cut short goes on by the critic; one that ended does not."""

    def back(later, row):
        step, value = row
        ahead = jnp.where(step.truncated, value, (1 - decay) * value + decay * later)
        return (step.reward + discount * jnp.where(step.terminated, 0, ahead),) * 2

    return jax.lax.scan(back, next_values[-1], (steps, next_values), reverse=True)[1]


def minibatches(key, tree, epochs, count):
    """(epochs * count, size, ...) from (steps, environments, ...)."""
    flat = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), tree)
    size = len(jax.tree.leaves(flat)[0])
    order = jax.vmap(lambda key: jax.random.permutation(key, size))(jax.random.split(key, epochs))
    rows = order[:, : size - size % count].reshape(epochs * count, -1)
    return jax.tree.map(lambda x: x[rows], flat)
