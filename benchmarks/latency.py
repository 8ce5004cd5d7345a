"""What a user waits for beside the physics. Run it with `make benchmark-latency`."""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np

from .robot_files import packaged

IMPORT = """
from time import perf_counter as now
first = now()
import jax
second = now()
import jaxsim
print(second - first, now() - second)
"""
FIRST_STEP = """
import sys, jaxsim as js
js.init(compile_cache=sys.argv[2])
scene = js.Scene(js.options.SimOptions(dt=0.004), js.options.RigidOptions(integrator="euler"))
scene.add_entity(js.morphs.MJCF(file=sys.argv[1]))
scene.build(n_envs=1024)
scene.step()
"""


def python(code, *arguments):
    """What a new process prints, and how long it lives."""
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # an installed package has its bytecode
    began = time.perf_counter()
    printed = subprocess.check_output([sys.executable, "-c", code, *arguments], text=True, env=env)
    return printed, time.perf_counter() - began


def step_overhead(file):
    """Microseconds of `scene.step()`, of a jitted `js.step`, and of a step inside a rollout."""
    import jax

    import jaxsim as js

    js.init()
    scene = js.Scene(js.options.SimOptions(dt=0.004), js.options.RigidOptions(integrator="euler"))
    scene.add_entity(js.morphs.MJCF(file=file))
    (model, start), n = scene.build(), 200
    step = jax.jit(lambda state: js.step(model, state))

    def by_scene():
        scene.restore_state(start)
        for _ in range(n):
            scene.step()

    def by_jit():
        state = start
        for _ in range(n):
            state = jax.block_until_ready(step(state))

    def seconds(way):
        began = time.perf_counter()
        way()
        return time.perf_counter() - began

    ways = by_scene, by_jit, lambda: jax.block_until_ready(js.rollout(model, start, n_steps=n))
    return 1e6 / n * np.median([[seconds(way) for way in ways] for _ in range(10)][1:], axis=0)


def main():
    file = str(packaged("gymnasium", "humanoid.xml"))
    imports = np.array([python(IMPORT)[0].split() for _ in range(8)][1:], float)
    print("import jax: {:.2f} s; then import jaxsim: {:.2f} s".format(*np.median(imports, axis=0)))
    with tempfile.TemporaryDirectory() as cache:
        cold, warm = (python(FIRST_STEP, file, cache)[1] for _ in range(2))
    print(
        f"a process that steps 1,024 humanoids once: {cold:.1f} s, and {warm:.1f} s with its cache"
    )
    times = step_overhead(file)
    print(
        "one humanoid's step, µs: {:.0f} by the scene, {:.0f} jitted, {:.0f} in a rollout".format(
            *times
        )
    )


if __name__ == "__main__":
    main()
