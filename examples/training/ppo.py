"""Proximal policy optimisation (Schulman et al. 2017), which uses no gradient of the simulator."""

import jax
import jax.numpy as jnp
import networks as nets
import optax

DISCOUNT, DECAY, CLIP, HORIZON, N_ENVS, ITERATIONS = 0.97, 0.95, 0.2, 32, 128, 300


def learner(env, key, n_envs, iterations):
    """All that training carries, and the function that improves it once."""
    epochs, count = 5, 8
    rate = optax.linear_schedule(1e-3, 1e-4, iterations * epochs * count)
    optimiser = optax.chain(optax.clip_by_block_rms(1.0), optax.adam(rate))
    first = nets.new_learner(env, key, n_envs, log_spread=-0.5)
    first["memory"] = optimiser.init((first["actor"], first["critic"]))

    def improve(old):
        key, *keys = jax.random.split(old["key"], 3)
        noise = jax.random.normal(keys[0], (HORIZON, n_envs, env.n_actions))
        statistics = old["statistics"]

        def draw(observation, noise):
            return nets.action(old["actor"], statistics, observation, noise)

        def likelihood(actor, observations, drawn):
            mean = nets.action(actor, statistics, observations)
            return jax.scipy.stats.norm.logpdf(drawn, mean, jnp.exp(actor[1])).sum(axis=-1)

        def loss(weights, observations, drawn, before, advantages, returns):
            ratio = jnp.exp(likelihood(weights[0], observations, drawn) - before)
            gain = jnp.minimum(ratio * advantages, jnp.clip(ratio, 1 - CLIP, 1 + CLIP) * advantages)
            return jnp.mean(
                (nets.value(weights[1], statistics, observations) - returns) ** 2 - gain
            )

        def fit(carry, batch):
            change, memory = optimiser.update(jax.grad(loss)(carry[0], *batch), carry[1])
            return (optax.apply_updates(carry[0], change), memory), None

        episode, steps = env.unroll(old["episode"], lambda *x: jnp.tanh(draw(*x)), noise)
        seen, drawn = steps.observation, draw(steps.observation, noise)
        values, ahead = (
            nets.value(old["critic"], statistics, x) for x in (seen, steps.next_observation)
        )
        returns = nets.lambda_returns(steps, ahead, DISCOUNT, DECAY)
        advantages = jax.nn.standardize(returns - values, axis=(0, 1))
        data = seen, drawn, likelihood(old["actor"], seen, drawn), advantages, returns
        start = (old["actor"], old["critic"]), old["memory"]
        (actor, critic), memory = jax.lax.scan(
            fit, start, nets.minibatches(keys[1], data, epochs, count)
        )[0]
        return {
            "actor": actor,
            "critic": critic,
            "memory": memory,
            "statistics": nets.with_batch(statistics, seen),
            "episode": episode,
            "key": key,
        }, steps

    return first, improve
