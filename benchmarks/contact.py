"""A pile of boxes, beside four other engines. Run it with `make benchmark-contact`."""

import argparse
import itertools
import sys

import numpy as np

from .engines import in_a_process

SIDE = 0.1
NAMES = {
    "jaxsim": "jaxsim",
    "mujoco": "MuJoCo",
    "mjx": "MJX",
    "mjx-cg": "MJX with CG",
    "pybullet": "PyBullet",
    "rapier": "Rapier",
}
PILE = """\
| boxes | engine | ms a step | compile, s | peak memory, MB | deepest overlap, mm | mean height, m |
|--:|---|--:|--:|--:|--:|--:|"""


def deepest_overlap(poses, side):
    """Of equal cubes with each other, by separating axes, and with the floor."""
    pos, quat = poses[:, :3], poses[:, 3:] / np.linalg.norm(poses[:, 3:], axis=1, keepdims=True)
    w, v = quat[:, None, :1], quat[:, None, 1:]
    edges = np.eye(3) + 2 * np.cross(v, np.cross(v, np.eye(3)) + w * np.eye(3))  # one in each row
    floor = side / 2 * np.abs(edges[..., 2]).sum(axis=1) - pos[:, 2]
    i, j = np.nonzero(np.triu(np.linalg.norm(pos[:, None] - pos, axis=-1) < side * 3**0.5, 1))
    faces = np.concatenate([edges[i], edges[j]], axis=1)
    crossed = np.cross(edges[i, :, None], edges[j, None]).reshape(-1, 9, 3)
    axes = np.concatenate([faces, crossed], axis=1)
    reach = side / 2 * np.abs(axes @ faces.swapaxes(1, 2)).sum(axis=-1)
    apart = np.abs(np.einsum("pak,pk->pa", axes, pos[j] - pos[i]))
    length = np.linalg.norm(axes, axis=-1)  # parallel edges give no axis
    depth = np.where(length > 1e-6, (reach - apart) / np.maximum(length, 1e-6), np.inf)
    return max(floor.max(), depth.min(axis=1).max(initial=0))


def measure(arguments, engine, **job):
    python = sys.executable if engine == "jaxsim" else arguments.peers
    return in_a_process(python, "contact_engines.py", job | {"engine": engine})


def show(size, engine, row, speed, *quality):
    name = f"{NAMES[engine]} ({row['version']})" + (f", {row['note']}" if "note" in row else "")
    cells = [f"{size:,}", name, speed, f"{row['compile']:.1f}" if "compile" in row else ""]
    print("|", " | ".join([*cells, f"{row['peak'] / 1e6:,.0f}", *quality]), "|", flush=True)


def against_peers(work, rates):
    ratios = [
        f"{rates['jaxsim'] / rate:,.2f}x the rate of {NAMES[engine]}"
        for engine, rate in rates.items()
        if engine != "jaxsim" and "jaxsim" in rates
    ]
    return [f"{work}: jaxsim has {', '.join(ratios)}"] if ratios else []


def pile(arguments):
    print(PILE, flush=True)
    rows, sizes, engines = {}, sorted(set(arguments.boxes)), arguments.engines
    for boxes, engine in itertools.product(sizes, engines):
        row = measure(arguments, engine, boxes=boxes, steps=arguments.steps)
        rows[boxes, engine], quality = row, ["", ""]
        if row["poses"]:
            poses = np.array(row["poses"])
            quality = [f"{deepest_overlap(poses, SIDE) * 1e3:.2f}", f"{poses[:, 2].mean():.3f}"]
        show(boxes, engine, row, f"{row['step'] * 1e3:,.3f}", *quality)
    for boxes in sizes:
        rates = {engine: 1 / rows[boxes, engine]["step"] for engine in engines}
        yield from against_peers(f"{boxes:,} boxes", rates)
    for (few, many), engine in itertools.product(itertools.pairwise(sizes), engines):
        small, large = rows[few, engine], rows[many, engine]
        growth = [
            f"{large[key] / small[key]:.1f}x the {key} time"
            for key in ("step", "compile")
            if key in small
        ]
        yield f"from {few:,} to {many:,} boxes, {NAMES[engine]} takes {' and '.join(growth)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", required=True, help="a Python with benchmarks/peers.txt")
    parser.add_argument("--engines", nargs="+", choices=NAMES, default=list(NAMES))
    parser.add_argument("--boxes", type=int, nargs="+", default=[20, 200], help="sizes of the pile")
    parser.add_argument("--steps", type=int, default=150)
    arguments = parser.parse_args()
    if min(*arguments.boxes, arguments.steps) < 1:
        parser.error("--boxes and --steps must be at least 1")
    print("", *list(pile(arguments)), sep="\n")


if __name__ == "__main__":
    main()
