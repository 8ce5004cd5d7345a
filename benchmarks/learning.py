"""SHAC beside PPO on the cheetah, and gradient descent beside MPPI on a Panda's push.

Run it with `make benchmark-learning`. It draws docs/training.png and docs/planning.png.
"""

import argparse
import sys
import time
import warnings
from pathlib import Path

import jax
import mujoco
import numpy as np
from matplotlib.figure import Figure

import jaxsim as js

ROOT = Path(__file__).parent.parent
sys.path[:0] = [str(ROOT / "examples"), str(ROOT / "examples" / "training")]

import panda_push  # noqa: E402
import train  # noqa: E402

EPISODES = 8


def speeds(env, learnt):
    """The mean over whole episodes from the same starts, here and in MuJoCo. A fall ends a run."""
    policy, first = train.policy_of(learnt), env.reset(jax.random.key(99), EPISODES)
    steps = jax.jit(lambda own: env.unroll(own, policy, n_steps=env.max_steps)[1])(first)
    fallen = np.cumsum(steps.terminated, axis=0) > 0
    ours = np.mean(np.where(fallen, 0, steps.next_observation[..., 8]))
    with warnings.catch_warnings(action="ignore"):  # of attributes that the file still uses
        model = mujoco.MjModel.from_xml_path(str(env.file))
    act, theirs = jax.jit(policy), 0.0
    for qpos in np.asarray(first.state.rigid.qpos):
        data = mujoco.MjData(model)
        data.qpos = qpos
        for _ in range(env.max_steps):
            data.ctrl = act(np.r_[data.qpos[1:], data.qvel])
            mujoco.mj_step(model, data, env.hold)
            if abs(data.qpos[2]) > 1.3:
                break
            theirs += data.qvel[0] / env.max_steps / EPISODES
    return ours, theirs


def panels(what):
    figure = Figure((9, 3.4), layout="constrained")
    by_steps, by_time = figure.subplots(1, 2, sharey=True)
    by_steps.set(xlabel="simulation steps", ylabel=what, xscale="log")
    by_time.set(xlabel="seconds, without compilation")
    return figure, by_steps, by_time


def training(seeds, folder):
    print("| method | seed | steps | compile, s | training, s | m/s | in MuJoCo, m/s |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    env, (figure, by_steps, by_time) = js.envs.Cheetah(), panels("reward for an action")
    for colour, method in enumerate(train.METHODS):
        for seed in seeds if method == "shac" else seeds[:1]:
            learnt, log = train.train(env, method, seed)
            seconds, steps, reward, _ = log[len(log) % 25 :].reshape(-1, 25, 4).mean(axis=1).T
            style = {"color": f"C{colour}", "label": method.upper() * (seed == seeds[0])}
            by_steps.plot(steps, reward, **style)
            by_time.plot(seconds - log[0, 0], reward, **style)
            ours, theirs = speeds(env, learnt)
            cells = f"{log[-1, 1]:,.0f} | {log[0, 0]:.0f} | {log[-1, 0] - log[0, 0]:.0f}"
            print(
                f"| {method.upper()} | {seed} | {cells} | {ours:.2f} | {theirs:.2f} |", flush=True
            )
    by_steps.legend()
    figure.savefig(folder / "training.png", dpi=90)


def planning(seeds, folder):
    print("| method | seed | steps | compile, s | search, s | cost | miss, mm |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    figure, by_steps, by_time = panels("least cost so far")
    methods = {
        "gradient descent": (panda_push.DESCENT, panda_push.SEARCH),
        "MPPI": (
            js.optim.MPPI(samples=24, noise=0.03, spline=panda_push.SPLINE),
            {"iterations": 60},
        ),
    }
    for seed in seeds:
        _, box, goal, problem, guess = panda_push.task(seed)
        for colour, (name, (method, options)) in enumerate(methods.items()):
            if name == "MPPI" and seed != seeds[0]:
                continue
            began = time.perf_counter()
            found = js.optim.solve(problem, method, guess, seed=seed, **options)
            compiling = time.perf_counter() - began - found.seconds[-1]
            if seed == seeds[0]:
                least = np.minimum.accumulate(found.history.min(axis=1))
                by_steps.semilogy(found.steps, least, f"C{colour}", label=name)
                by_time.plot(found.seconds, least, f"C{colour}")
            miss = np.linalg.norm(box.get_pos(state=problem.rollout(found.controls))[-1, :2] - goal)
            cells = f"{found.steps[-1]:,} | {compiling:.0f} | {found.seconds[-1]:.0f}"
            print(
                f"| {name} | {seed} | {cells} | {found.cost:.4f} | {1e3 * miss:.1f} |", flush=True
            )
    by_steps.legend()
    figure.savefig(folder / "planning.png", dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["training", "planning"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--out", type=Path, default=ROOT / "docs")
    given = parser.parse_args()
    js.init(compile_cache=False)
    for table in (training, planning):
        if given.only in (None, table.__name__):
            table(given.seeds, given.out)


if __name__ == "__main__":
    main()
