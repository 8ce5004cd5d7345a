"""Loading real robots, and compiling long chains. Run it with `make benchmark-loading`.

Each figure is from a new process that has imported jaxsim, and is the median of some repeats.
"""

import argparse
import importlib.metadata
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np

import jaxsim as js

ROBOTS = {"Panda": "panda.urdf", "G1": "g1_29dof_rev_1_0.urdf"}
LINK = """<link name="{0}">
  <inertial><mass value="0.1"/><inertia ixx="1e-4" iyy="1e-4" izz="1e-4"/></inertial>
  <collision><geometry><capsule radius="0.02" length="0.05"/></geometry></collision></link>"""
HINGE = """<joint name="{1}" type="revolute"><parent link="{0}"/><child link="{1}"/>
  <origin xyz="0 0 0.1"/><axis xyz="{2}"/><limit lower="-1" upper="1"/></joint>"""


def chain(n):
    hinges = (HINGE.format(i, i + 1, "0 1 0" if i % 2 else "1 0 0") for i in range(n - 1))
    return f'<robot name="chain">{"".join([*map(LINK.format, range(n)), *hinges])}</robot>'


def timed(work):
    """Seconds of wall time, and of processor time over all threads."""
    began = np.array([time.perf_counter(), time.process_time()])
    work()
    return (np.array([time.perf_counter(), time.process_time()]) - began).tolist()


def measure(job, path):
    """In this process: the times of `add_entity`, or of `build` and the first step."""
    js.init(cpu_devices=1, compile_cache=False)
    jax.devices()
    scene = js.Scene()
    if job == "load":
        return timed(lambda: scene.add_entity(js.morphs.URDF(file=path)))
    scene.add_entity(js.morphs.Plane(pos=(0, 0, -0.1)))
    scene.add_entity(js.morphs.URDF(file=path, fixed=True, collision=job == "contact"))
    return timed(lambda: jax.block_until_ready(jax.jit(js.step)(*scene.build())))


def in_a_new_process(job, path, cache):
    command = [sys.executable, "-m", "benchmarks.loading", "--measure", job, str(path)]
    environment = os.environ | {"XDG_CACHE_HOME": str(cache)}
    return json.loads(subprocess.check_output(command, env=environment))


def cell(times):
    wall, processor = np.median(times, axis=0)
    return f"{wall:.2f} s ({processor:.2f} s)"


def loading(folder, repeats):
    files = {file.name: file for file in importlib.metadata.files("example-robot-data")}
    print("| robot | first load | with a warm cache |\n|---|---|---|")
    for name, file in ROBOTS.items():
        caches = [folder / f"{name}{k}" for k in range(repeats)]
        cold, warm = (
            [in_a_new_process("load", files[file].locate(), cache) for cache in caches]
            for _ in range(2)
        )
        print(f"| {name} | {cell(cold)} | {cell(warm)} |", flush=True)


def compiling(folder, repeats):
    print("| chain | 10 links | 100 links | ratio |\n|---|---|---|---|")
    for job, name in (("free", "with no shapes"), ("contact", "with capsules that collide")):
        times = []
        for n in (10, 100):
            (path := folder / f"chain{n}.urdf").write_text(chain(n))
            times.append([in_a_new_process(job, path, folder) for _ in range(repeats)])
        wall, processor = np.median(times[1], axis=0) / np.median(times[0], axis=0)
        ratio = f"{wall:.2f} ({processor:.2f})"
        print(f"| {name} | {cell(times[0])} | {cell(times[1])} | {ratio} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["loading", "compiling"])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        print(json.dumps(measure(*arguments.measure)))
        return
    print("Wall time, and processor time in brackets.")
    with tempfile.TemporaryDirectory() as folder:
        for table in (loading, compiling):
            if arguments.only in (None, table.__name__):
                print()
                table(Path(folder), arguments.repeats)


if __name__ == "__main__":
    main()
