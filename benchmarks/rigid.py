"""Robots under random torques, in jaxsim, MuJoCo and MJX. Run it with `make benchmark`."""

import argparse
import importlib.util
import sys
from pathlib import Path

import numpy as np

from .engines import in_a_process

ASSETS = Path(importlib.util.find_spec("gymnasium").origin).parent / "envs/mujoco/assets"
HEADER = """\
| model | engine | work | environments | steps/s | compile, s | peak memory, MB | error |
|---|---|---|--:|--:|--:|--:|--:|"""


class Table:
    """Runs each measurement, and prints it as a row of Markdown."""

    def __init__(self, arguments):
        self.arguments = arguments
        self.reference = {}
        print(HEADER, flush=True)

    def run(self, model, engine, **settings):
        job = {"engine": engine, "file": str(ASSETS / f"{model}.xml"), "repeats": 2}
        job |= {"envs": self.arguments.envs, "steps": self.arguments.steps}
        job |= {"gradient": False, "line_search": None, **settings}
        python = sys.executable if engine == "jaxsim" else self.arguments.peers
        return job | in_a_process(python, "engines.py", job)

    def measure(self, model, engine, **settings):
        row = self.run(model, engine, **settings)
        row["rate"] = row["envs"] * row["steps"] / row["seconds"]
        error = "" if row["finite"] else "not finite"
        if engine == "mujoco":
            self.reference[model, row["envs"]] = np.array(row["qpos"])
        elif row["qpos"] and row["finite"]:
            apart = np.abs(row["qpos"] - self.reference[model, row["envs"]]).max(axis=1)
            error = f"{np.median(apart):.0e}"
        work = "gradient" if row["gradient"] else "rollout"
        work += f", line search of {row['line_search']}" if row["line_search"] else ""
        cells = [
            model,
            f"{engine} ({row['version']})",
            work,
            f"{row['envs']:,}",
            f"{row['rate']:,.0f}",
        ]
        cells += [f"{row['compile']:.1f}" if "compile" in row else "", f"{row['peak'] / 1e6:,.0f}"]
        print("|", " | ".join([*cells, error]), "|", flush=True)
        return row


def compare(table, model):
    c, plain, ours = (table.measure(model, engine) for engine in ("mujoco", "mjx", "jaxsim"))
    tuned = table.measure(model, "mjx", line_search=8)
    back = table.measure(model, "jaxsim", gradient=True)
    yield f"{ours['rate'] / c['rate']:.2f}x the rate of MuJoCo"
    for name, row in (("MJX", plain), ("MJX with a short line search", tuned)):
        rate, time = ours["rate"] / row["rate"], ours["compile"] / row["compile"]
        yield f"{rate:.1f}x the rate of {name}, in {time:.2f} of its compile time"
    yield f"a gradient costs {back['passes']:.1f} forward passes"
    if table.arguments.quick:
        return
    table.measure(model, "mujoco", envs=10 * ours["envs"], repeats=1)
    wide = table.measure(model, "jaxsim", envs=10 * ours["envs"], repeats=1)
    yield f"10x the environments take {wide['seconds'] / ours['seconds']:.1f}x the time"
    # A short rollout saves every step. These two are long enough to save only some.
    short = table.run(model, "jaxsim", gradient=True, steps=400, repeats=1)
    long = table.run(model, "jaxsim", gradient=True, steps=16 * 400, repeats=0)
    yield f"a gradient through 400 steps costs {short['passes']:.1f} forward passes"
    yield f"16x that horizon takes {long['scratch'] / short['scratch']:.1f}x the backward memory"
    for row in (back, short, long):
        yield f"{row['steps']} steps need {row['scratch'] / 1e6:.1f} MB on each device"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--peers", required=True, help="a Python with benchmarks/peers.txt installed"
    )
    parser.add_argument("--models", nargs="+", default=["humanoid"], help="from Gymnasium")
    parser.add_argument("--envs", type=int, default=256)
    parser.add_argument("--steps", type=int, default=250, help="at least 75")
    parser.add_argument("--quick", action="store_true", help="leave out the larger sizes")
    arguments = parser.parse_args()
    if arguments.steps < 75:
        parser.error("--steps must be at least 75, the step at which errors are read")
    table = Table(arguments)
    findings = [f"{model}: {line}" for model in arguments.models for line in compare(table, model)]
    print("", *findings, sep="\n")


if __name__ == "__main__":
    main()
