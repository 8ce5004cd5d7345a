"""Four robots in contact, in jaxsim, MuJoCo, MJX and Genesis. Run it with `make benchmark`.

Three are under random controls, and a Panda lifts a cube.
An engine whose Python is not given is left out. jaxsim and MJX run on a GPU if JAX has one.
"""

import argparse
import functools
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from .engines import CORES, in_a_process
from .robot_files import ROBOTS, robot_file

HEADER = """\
| robot | engine | work | environments | steps/s | compile, s | peak memory, MB | error |
|---|---|---|--:|--:|--:|--:|--:|"""


class Table:
    """Runs each measurement of one robot, and prints it as a row of Markdown."""

    def __init__(self, arguments, name, file):
        self.arguments, self.name, self.file = arguments, name, file
        self.pythons = {"jaxsim": sys.executable, "genesis": arguments.genesis}
        self.pythons |= dict.fromkeys(("mujoco", "mjx"), arguments.peers)
        self.reference = {}

    def run(self, engine, **settings):
        job = {"engine": engine, "file": str(self.file), "repeats": 2}
        job |= {"envs": self.arguments.envs, "steps": self.arguments.steps}
        job |= {"gradient": False, "line_search": None, **settings}
        script = "grasp_engines.py" if self.name == "panda" else "engines.py"
        return job | in_a_process(self.pythons[engine], script, job)

    def measure(self, engine, **settings):
        """None if another engine fails. Its own message says why, and the rest are measured."""
        try:
            row = self.run(engine, **settings)
        except subprocess.CalledProcessError as error:
            if engine == "jaxsim":
                raise
            work = "gradient" if settings.get("gradient") else "rollout"
            print(f"| {self.name} | {engine} | {work} | | | | | exit status {error.returncode} |")
            return None
        row["rate"] = max(row["envs"], 1) * row["steps"] / row["seconds"]
        error = "" if row["finite"] else "not finite"
        if "lifted" in row:
            error = error or f"{1 - row['lifted']:.0%} dropped"
        elif engine == "mujoco":
            self.reference[row["envs"]] = np.array(row["qpos"])
        elif "qpos" in row and row["finite"] and row["envs"] in self.reference:
            apart = np.abs(row["qpos"] - self.reference[row["envs"]]).max(axis=1)
            error = f"{np.median(apart):.0e}"
        work = "gradient" if row["gradient"] else "rollout"
        work += f", line search of {row['line_search']}" if row["line_search"] else ""
        cells = [self.name, f"{engine} ({row['version']})", work, f"{max(row['envs'], 1):,}"]
        cells += [f"{row['rate']:,.0f}", f"{row['compile']:.1f}" if "compile" in row else ""]
        print("|", " | ".join([*cells, f"{row['peak'] / 1e6:,.0f}", error]), "|", flush=True)
        return row

    @functools.cached_property
    def ours(self):
        return self.measure("jaxsim")


def against(ours, theirs, name):
    if theirs is None:
        return f"no figure for {name}"
    line = f"{ours['rate'] / theirs['rate']:.2f}x the rate of {name}"
    if "compile" in theirs:
        line += f", in {ours['compile'] / theirs['compile']:.2f} of its compile time"
    return line


def rollout(table):
    peers, few = table.arguments.peers, table.arguments.mjx_envs
    c = peers and table.measure("mujoco")
    ours = table.ours
    if peers:
        yield against(ours, c, "MuJoCo")
        yield against(ours, table.measure("mjx", envs=few, repeats=1), "MJX")
    if table.arguments.genesis:
        yield against(ours, table.measure("genesis", repeats=1), "Genesis")


def tuned(table):
    if table.arguments.peers:
        theirs = table.measure("mjx", envs=table.arguments.mjx_envs, repeats=1, line_search=8)
        yield against(table.ours, theirs, "MJX with a short line search")


def gradient(table):
    ours = table.measure("jaxsim", gradient=True)
    yield f"a gradient costs {ours['passes']:.1f} forward passes"
    if table.arguments.peers:
        given = {"envs": table.arguments.mjx_envs, "repeats": 1, "line_search": 8}
        yield against(ours, table.measure("mjx", gradient=True, **given), "MJX's gradient")


def single(table):
    ours = table.measure("jaxsim", envs=0, repeats=5)
    if table.arguments.peers:
        yield against(ours, table.measure("mjx", envs=0, repeats=5), "MJX with one environment")


def growth(table):
    narrow, wide = (table.measure("jaxsim", envs=n, repeats=1) for n in (256, 2560))
    time, memory = (wide[key] / narrow[key] for key in ("seconds", "scratch"))
    yield f"10x the environments take {time:.1f}x the time and {memory:.1f}x the working memory"
    # A short rollout saves every step. These two are long enough to save only some.
    short = table.run("jaxsim", gradient=True, envs=256, steps=400)
    long = table.run("jaxsim", gradient=True, envs=256, steps=16 * 400, repeats=0)
    yield f"a gradient through 400 steps costs {short['passes']:.1f} forward passes"
    for row in (short, long):
        yield f"{row['steps']} steps need {row['scratch'] / 1e6:.1f} MB on each device"


def main():
    works = {work.__name__: work for work in (rollout, tuned, gradient, single, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", help="a Python with benchmarks/peers.txt installed")
    parser.add_argument("--genesis", help="a Python with benchmarks/soft_peers.txt installed")
    parser.add_argument("--robots", nargs="+", choices=ROBOTS, default=ROBOTS)
    parser.add_argument("--works", nargs="+", choices=works, default=list(works))
    parser.add_argument("--envs", type=int, default=1024)
    parser.add_argument(
        "--mjx-envs", type=int, default=32 * CORES, help="on a CPU, more are slower"
    )
    parser.add_argument("--steps", type=int, default=200, help="at least 75")
    arguments = parser.parse_args()
    if arguments.steps < 75:
        parser.error("--steps must be at least 75, the step at which errors are read")
    print(HEADER, flush=True)
    findings = []
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.robots:
            table = Table(arguments, name, robot_file(name, Path(folder)))
            findings += [f"{name}: {x}" for work in arguments.works for x in works[work](table)]
    print("", *findings, sep="\n")


if __name__ == "__main__":
    main()
