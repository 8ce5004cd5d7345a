"""Short-horizon actor-critic (Xu et al. 2022).

The actor descends the gradient of a short rollout's reward, through the simulator. A critic
stands for all that comes after it, and learns from the same rollout.

One impact can make an environment's gradient a thousand times the others'. So the gradient is first
taken by the actions, cut down in each environment, and only then carried on to the weights.
"""

import jax
import jax.numpy as jnp
import networks as nets
import optax

DISCOUNT, DECAY, HORIZON, N_ENVS, ITERATIONS = 0.95, 0.95, 8, 64, 500


def learner(env, key, n_envs, iterations):
    """All that training carries, and the function that improves it once."""
    rate = optax.linear_schedule(5e-3, 3e-4, iterations)
    optimiser = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(rate, b1=0.7, b2=0.95))
    fitter = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(2e-3, b1=0.7, b2=0.95))
    first = nets.new_learner(env, key, n_envs, log_spread=-0.5)
    first["target"], first["critic_memory"] = first["critic"], fitter.init(first["critic"])
    first["actor_memory"] = optimiser.init(first["actor"])

    def improve(old):
        key, *keys = jax.random.split(old["key"], 3)
        noise = jax.random.normal(keys[0], (HORIZON, n_envs, env.n_actions))
        statistics = old["statistics"]

        def policy(observation, x):
            return jnp.tanh(nets.action(old["actor"], statistics, observation, x[0]) + x[1])

        def loss(shifts):
            episode, steps = env.unroll(old["episode"], policy, (noise, shifts))
            values = nets.value(old["target"], statistics, steps.next_observation)
            returns = nets.lambda_returns(steps, values, DISCOUNT, 1.0)
            begins = jnp.roll(steps.terminated | steps.truncated, 1, axis=0).at[0].set(True)
            return -jnp.sum(returns * begins), (episode, steps, values)

        by_actions, (episode, steps, values) = jax.grad(loss, has_aux=True)(jnp.zeros_like(noise))
        sizes = jnp.sqrt(jnp.sum(by_actions**2, axis=(0, 2), keepdims=True))
        usable = jnp.isfinite(sizes) & (sizes > 0)
        most = 0.5 * jnp.nanmedian(jnp.where(usable, sizes, jnp.nan))
        by_actions = jnp.where(usable, by_actions * jnp.minimum(1, most / sizes), 0)
        steps = steps._replace(failed=steps.failed.at[-1].max(~jnp.isfinite(sizes.ravel())))
        acting = jax.vjp(
            lambda x: nets.action(x, statistics, steps.observation, noise), old["actor"]
        )
        (slope,) = acting[1](by_actions)
        change, actor_memory = optimiser.update(slope, old["actor_memory"])

        def critic_loss(critic, observations, returns):
            return jnp.mean((nets.value(critic, statistics, observations) - returns) ** 2)

        def fit(carry, batch):
            change, memory = fitter.update(jax.grad(critic_loss)(carry[0], *batch), carry[1])
            return (optax.apply_updates(carry[0], change), memory), None

        data = steps.observation, nets.lambda_returns(steps, values, DISCOUNT, DECAY)
        batches = nets.minibatches(keys[1], data, epochs=8, count=4)
        critic, critic_memory = jax.lax.scan(fit, (old["critic"], old["critic_memory"]), batches)[0]
        return {
            "actor": optax.apply_updates(old["actor"], change),
            "critic": critic,
            "target": optax.incremental_update(critic, old["target"], 0.8),
            "actor_memory": actor_memory,
            "critic_memory": critic_memory,
            "statistics": nets.with_batch(statistics, steps.observation),
            "episode": episode,
            "key": key,
        }, steps

    return first, improve
