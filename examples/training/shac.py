"""Short-horizon actor-critic (Xu et al. 2022).

The actor descends the gradient of a short rollout's reward, through the simulator. A critic
stands for all that comes after it, and learns from the same rollout.
"""

import jax
import jax.numpy as jnp
import networks as nets
import optax

DISCOUNT, DECAY, HORIZON, N_ENVS, ITERATIONS = 0.97, 0.95, 16, 32, 1500


def learner(env, key, n_envs, iterations):
    """All that training carries, and the function that improves it once."""
    rate = optax.linear_schedule(2e-3, 1e-4, iterations)
    optimiser = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(rate, b1=0.7, b2=0.95))
    fitter = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(1e-3, b1=0.7, b2=0.95))
    first = nets.new_learner(env, key, n_envs, log_spread=-1.0)
    first["target"], first["critic_memory"] = first["critic"], fitter.init(first["critic"])
    first["actor_memory"] = optimiser.init(first["actor"])

    def improve(old):
        key, *keys = jax.random.split(old["key"], 3)
        noise = jax.random.normal(keys[0], (HORIZON, n_envs, env.n_actions))
        statistics = old["statistics"]

        def actor_loss(actor):
            def policy(observation, noise):
                return jnp.tanh(nets.action(actor, statistics, observation, noise))

            episode, steps = env.unroll(old["episode"], policy, noise)
            values = nets.value(old["target"], statistics, steps.next_observation)
            returns = nets.lambda_returns(steps, values, DISCOUNT, 1.0)
            begins = jnp.roll(steps.terminated | steps.truncated, 1, axis=0).at[0].set(True)
            return -jnp.sum(returns * begins) / returns.size, (episode, steps, values)

        slope, (episode, steps, values) = jax.grad(actor_loss, has_aux=True)(old["actor"])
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
