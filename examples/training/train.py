"""Train a policy with SHAC or PPO. Run again with the same --out, it goes on where it stopped.

python examples/training/train.py Cheetah --method shac --out cheetah
"""

import argparse
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import networks as nets
import numpy as np
import ppo
import shac
from tqdm import tqdm

import jaxsim as js

METHODS = {"shac": shac, "ppo": ppo}
TASKS = ("CartPole", "Cheetah", "Ant", "Quadruped", "PandaReach", "SoftCrawler")


def policy_of(learnt):
    """With no noise."""
    return lambda seen, _=None: jnp.tanh(nets.action(learnt["actor"], learnt["statistics"], seen))


def train(env, method, seed=0, iterations=None, n_envs=None, checkpoint=None, stop=None):
    """What was learnt, and for each iteration: seconds, steps, the mean reward and the failures."""
    module = METHODS[method]
    iterations, n_envs = iterations or module.ITERATIONS, n_envs or module.N_ENVS
    learnt, improve = module.learner(env, jax.random.key(seed), n_envs, iterations)
    log, done = np.zeros((iterations, 4)), 0
    settings = f"{type(env).__name__} {method}, {seed=}, {iterations=}, {n_envs=}"
    if checkpoint and checkpoint.exists():
        if (earlier := checkpoint.with_suffix(".txt").read_text()) != settings:
            raise SystemExit(f"{checkpoint} is of {earlier}. Give those again, or another --out.")
        learnt, log, done = js.load_tree(checkpoint, (learnt, log, done))
    # The carry goes by the host, so that its layout on the devices needs no second compilation.
    began = time.perf_counter() - log[done - 1, 0]
    improve = jax.jit(improve)
    with tqdm(range(done, stop or iterations), initial=done, total=iterations, disable=None) as bar:
        for k in bar:
            learnt, steps = improve(jax.device_get(learnt))
            reward, failed = (
                np.mean(jax.device_get(steps.reward)),
                np.sum(jax.device_get(steps.failed)),
            )
            log[k] = (
                time.perf_counter() - began,
                (k + 1) * steps.reward.size * env.hold,
                reward,
                failed,
            )
            bar.set_postfix_str(f"reward {reward:.2f}", refresh=False)
            if failed:
                bar.write(f"Iteration {k}: {failed} episodes failed, or had no finite gradient.")
            if checkpoint and (k % 50 == 49 or k + 1 == (stop or iterations)):
                js.save_tree(checkpoint, (learnt, log, k + 1))
                checkpoint.with_suffix(".txt").write_text(settings)
    return learnt, log


def play(env, learnt):
    """The states of one episode, and its mean reward."""
    step = jax.jit(lambda episode: env.unroll(episode, policy_of(learnt), n_steps=1))
    episode, states = env.reset(jax.random.key(0), 1), []
    while True:
        states.append(js.take(episode.state, 0))
        episode, last = step(episode)
        if (last.terminated | last.truncated).item():
            return states, (last.total / last.age).item()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("--method", choices=METHODS, default="shac")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--iterations", type=int)
    parser.add_argument("--n-envs", type=int)
    parser.add_argument("--out", type=Path, help="a folder for the checkpoint and the animation")
    given = parser.parse_args()
    js.init()
    env = getattr(js.envs, given.task)()
    out = given.out or Path(f"{given.task}-{given.method}-{given.seed}".lower())
    settings = given.method, given.seed, given.iterations, given.n_envs
    learnt, log = train(env, *settings, checkpoint=out / "training.safetensors")
    states, reward = play(env, learnt)
    js.show(env.scene, states, out / "policy.html")
    print(f"In {log[-1, 0]:.0f} s, an action's reward went from {log[0, 2]:.2f} to {reward:.2f}.")
    print(f"Open {out / 'policy.html'} to watch it.")


if __name__ == "__main__":
    main()
