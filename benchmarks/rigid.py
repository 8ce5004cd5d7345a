"""Robots under random torques, in jaxsim, MuJoCo and MJX. Run it with `make benchmark`."""

import argparse
import importlib.util
import json
import subprocess
import sys
from pathlib import Path

import numpy as np

ASSETS = Path(importlib.util.find_spec("gymnasium").origin).parent / "envs/mujoco/assets"
HEADER = """\
| model | engine | work | environments | steps | steps/s | compile, s | peak memory, MB | error |
|---|---|---|--:|--:|--:|--:|--:|--:|"""


class Table:
    """Runs each measurement, and prints it as a row of Markdown."""

    def __init__(self, arguments):
        self.arguments = arguments
        self.reference = {}
        print(HEADER, flush=True)

    def measure(self, model, engine, *, gradient=False, envs=None, steps=None, repeats=3):
        envs, steps = envs or self.arguments.envs, steps or self.arguments.steps
        job = {"engine": engine, "file": str(ASSETS / f"{model}.xml"), "gradient": gradient}
        job |= {"envs": envs, "steps": steps, "repeats": repeats}
        python = sys.executable if engine == "jaxsim" else self.arguments.peers
        command = [python, str(Path(__file__).with_name("engines.py")), json.dumps(job)]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        row = json.loads(output.splitlines()[-1])
        row["rate"] = envs * steps / row["seconds"]
        error = "" if row["finite"] else "not finite"
        if engine == "mujoco":
            self.reference[model, envs] = np.array(row["qpos"])
        elif row["qpos"] and row["finite"]:
            apart = np.abs(row["qpos"] - self.reference[model, envs]).max(axis=1)
            error = f"{np.median(apart):.0e}"
        cells = [model, f"{engine} ({row['version']})", "gradient" if gradient else "rollout"]
        cells += [f"{envs:,}", f"{steps:,}", f"{row['rate']:,.0f}"]
        cells += [
            f"{row['compile']:.1f}" if "compile" in row else "",
            f"{row['peak'] / 1e6:,.0f}",
            error,
        ]
        print("|", " | ".join(cells), "|", flush=True)
        return row


def compare(table, model):
    c, theirs, ours = (table.measure(model, engine) for engine in ("mujoco", "mjx", "jaxsim"))
    back = table.measure(model, "jaxsim", gradient=True)
    return (
        [
            f"{model}: {ours['rate'] / theirs['rate']:.1f}x MJX's rate, in "
            f"{ours['compile'] / theirs['compile']:.2f} of its compile time; "
            f"{ours['rate'] / c['rate']:.2f}x MuJoCo's rate",
            f"{model}: a gradient costs {back['seconds'] / ours['seconds']:.1f} forward passes",
        ],
        ours,
        back,
    )


def growth(table, model, ours, back):
    envs, steps = table.arguments.envs, table.arguments.steps
    table.measure(model, "mujoco", envs=10 * envs, repeats=1)
    wide = table.measure(model, "jaxsim", envs=10 * envs, repeats=1)
    long = table.measure(model, "jaxsim", gradient=True, steps=16 * steps, repeats=1)
    theirs = table.measure(model, "mjx", gradient=True, repeats=1)
    return [
        f"{model}: 10x the environments take {wide['seconds'] / ours['seconds']:.1f}x the time",
        f"{model}: 16x the horizon takes {long['scratch'] / back['scratch']:.1f}x the backward "
        f"memory ({back['scratch'] / 1e6:.1f} and {long['scratch'] / 1e6:.1f} MB a device)",
        f"{model}: gradients at {back['rate'] / theirs['rate']:.1f}x the rate of MJX's",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--peers", required=True, help="a Python with benchmarks/peers.txt installed"
    )
    parser.add_argument("--models", nargs="+", default=["humanoid", "ant"], help="from Gymnasium")
    parser.add_argument("--envs", type=int, default=256)
    parser.add_argument("--steps", type=int, default=250, help="at least 75")
    parser.add_argument("--quick", action="store_true", help="leave out growth and MJX's gradient")
    arguments = parser.parse_args()
    if arguments.steps < 75:
        parser.error("--steps must be at least 75, the step at which errors are read")
    table, findings = Table(arguments), []
    for model in arguments.models:
        lines, ours, back = compare(table, model)
        findings += lines
        if not arguments.quick and model == arguments.models[0]:
            findings += growth(table, model, ours, back)
    print("", *findings, sep="\n")


if __name__ == "__main__":
    main()
