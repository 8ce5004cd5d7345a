"""Capture, restore and snapshot beside Rapier, and seeking. Run it with `make benchmark-files`."""

import argparse
import itertools
import math
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import jax
import numpy as np
import rapier3d as rp

import jaxsim as js

RADIUS, DT, STEPS = 0.1, 0.005, 5


def seconds(fn, *, before=None, calls=1, repeats=51):
    """The median time of a call. `before` runs ahead of each repeat, and is not timed."""
    times = []
    for _ in range(repeats):
        if before is not None:
            before()
        began = time.perf_counter()
        for _ in range(calls):
            fn()
        times.append((time.perf_counter() - began) / calls)
    return statistics.median(times)


def bodies(n):
    """Balls that touch the floor, each with a place and a velocity of its own."""
    rng, width = np.random.default_rng(0), math.isqrt(n - 1) + 1
    for i in range(n):
        x, y = 0.3 * np.array(divmod(i, width)) + rng.uniform(-0.03, 0.03, 2)
        yield (x, y, 0.99 * RADIUS), (*rng.normal(0, 0.3, 2), 0.0)


def our_scene(n):
    scene = js.Scene(js.options.SimOptions(dt=DT))
    scene.add_entity(js.morphs.Plane())
    for pos, _ in bodies(n):
        scene.add_entity(js.morphs.Sphere(radius=RADIUS, pos=pos))
    start = scene.build()[1]
    qvel = np.array([(*velocity, 0, 0, 0) for _, velocity in bodies(n)], np.float32)
    scene.restore_state(start.replace(rigid=start.rigid.replace(qvel=jax.device_put(qvel.ravel()))))
    for _ in range(STEPS):
        scene.step()
    return scene


def rapier_world(n):
    world = rp.PhysicsWorld(gravity=(0, 0, -9.81))
    world.integration_parameters.dt = DT
    world.add_collider(rp.Collider.halfspace((0, 0, 1)))
    for pos, velocity in bodies(n):
        body = rp.RigidBody.dynamic(translation=pos, linvel=velocity)
        world.add_body(body, colliders=[rp.Collider.ball(RADIUS)])
    for _ in range(STEPS):
        world.step()
    return world


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def ms(time):
    return f"{time * 1e3:,.2f} ms"


def states(n):
    scene, world = our_scene(n), rapier_world(n)
    both = itertools.cycle([scene.capture_state(), scene.step() or scene.capture_state()])
    foreign = iter([jax.tree.map(lambda x: x, scene.get_state()) for _ in range(51)])
    for call, taken in {
        "`capture_state`": seconds(scene.capture_state, calls=1000),
        "`restore_state`": seconds(lambda: scene.restore_state(next(both)), calls=1000),
        "`restore_state`, from elsewhere": seconds(lambda: scene.restore_state(next(foreign))),
    }.items():
        row(n, "jaxsim", call, f"{taken * 1e6:.2f} µs", "")
    row(n, "jaxsim", "`snapshot`, the first", ms(seconds(scene.snapshot, repeats=1)), "")
    engines = {"jaxsim": (scene, js.Scene), "Rapier": (world, rp.PhysicsWorld)}
    turns = [  # in turns, so that a machine whose speed drifts slows both alike
        [
            (seconds(x.snapshot, before=x.step, repeats=1), seconds(x.snapshot, repeats=9))
            for x, _ in engines.values()
        ]
        for _ in range(21)
    ]
    for (engine, (x, cls)), (stepped, again) in zip(engines.items(), np.median(turns, axis=0)):
        data = x.snapshot()
        row(n, engine, "`snapshot`, repeated", ms(again), f"{len(data) / 1e3:,.0f} kB")
        row(n, engine, "`snapshot`, after a step", ms(stepped), "")
        row(n, engine, "`restore`", ms(seconds(partial(cls.restore, data), repeats=3)), "")
    return scene


def seeks(scene, folder, lengths):
    """The frames repeat a few real steps, since simulating them all would take hours."""
    states = [jax.device_get(scene.step() or scene.get_state()) for _ in range(20)]
    rng, trajectories, opening = np.random.default_rng(0), [], []
    for length in lengths:
        path = folder / f"{length}.mcap"
        rows = np.arange(length) % len(states)
        stack = jax.tree.map(lambda *x, rows=rows: np.stack(x)[rows], *states)
        js.save_trajectory(path, scene, stack.replace(steps=np.arange(length, dtype=np.int32)))
        del stack
        began = time.perf_counter()
        trajectories.append(js.Scene.load_trajectory(path))
        opening.append((time.perf_counter() - began, path.stat().st_size))
    # Timed in turns, so that a machine whose speed drifts slows all alike.
    turns = [
        [seconds(lambda t=t: t.seek(rng.integers(len(t))), repeats=1) for t in trajectories]
        for _ in range(500)
    ]
    medians = np.median(turns, axis=0)
    for length, seek, (opened, size) in zip(lengths, medians, opening):
        row(f"{length:,}", f"{size / 1e6:,.0f} MB", f"{opened:.2f} s", ms(seek))
    print(f"\nA seek in the longest costs {medians[-1] / medians[0]:.2f}x one in the shortest.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bodies", type=int, nargs="+", default=[2, 200])
    parser.add_argument("--frames", type=int, nargs="+", default=[1000, 100_000])
    arguments = parser.parse_args()
    js.init()
    print("| bodies | engine | call | time | size |\n|--:|---|---|--:|--:|")
    scene = [states(n) for n in arguments.bodies][-1]
    print("\n| frames | file | open | random seek |\n|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        seeks(scene, Path(folder), arguments.frames)


if __name__ == "__main__":
    main()
