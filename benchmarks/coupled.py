"""Coupled scenes beside their parts, and beside Genesis. Run it with `make benchmark-coupled`."""

import argparse
import sys

from .engines import in_a_process

PAIRS = ("rigid+mpm", "rigid+sph", "fem+mpm", "pbd+mpm", "fem+sph", "mpm+sph")
PARTS = """\
| scene | substeps together | substeps alone | ms a step together | ms alone | ratio |
|---|---|---|--:|---|--:|"""
PEERS = """
| scene | engine | particles | ms a step | compile, s | height of the ball, m |
|---|---|--:|--:|--:|--:|"""


def measure(python, work, steps, engine="jaxsim", parts=False):
    job = {"work": work, "steps": steps, "engine": engine, "parts": parts}
    return in_a_process(python, "coupled_engines.py", job)


def show(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def beside_parts(work, steps):
    row, names = measure(sys.executable, work, steps, parts=True), work.split("+")
    counts, *own = row["substeps"]
    together, *alone = (1e3 * seconds for seconds in row["seconds"])
    show(
        work,
        ", ".join(str(counts[name]) for name in names),
        ", ".join(str(count[name]) for count, name in zip(own, names)),
        f"{together:.1f}",
        " + ".join(f"{ms:.1f}" for ms in alone),
        f"{together / sum(alone):.2f}",
    )


def beside_genesis(peers, work, steps):
    rows = {
        "genesis": measure(peers, work, steps, "genesis"),
        "jaxsim": measure(sys.executable, work, steps),
    }
    for engine, row in rows.items():
        figures = f"{1e3 * row['seconds']:.1f}", f"{row['compile']:.1f}", f"{row['height']:.3f}"
        show(work, f"{engine} ({row['version']})", f"{row['count']:,}", *figures)
    theirs, ours = (row["count"] / row["seconds"] for row in rows.values())
    return f"{work}: {ours / theirs:.1f}x the rate of Genesis"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", help="a Python with benchmarks/soft_peers.txt")
    parser.add_argument("--steps", type=int, default=80, help="to time; half as many beside parts")
    rows = [*(f"parts:{work}" for work in PAIRS), *(f"peers:{work}" for work in PAIRS[:2]), "five"]
    parser.add_argument("--only", nargs="+", choices=rows, default=rows, help="the rows to measure")
    given, findings = parser.parse_args(), []
    if given.steps < 4:
        parser.error("--steps must be at least 4")
    if works := [work for work in PAIRS if f"parts:{work}" in given.only]:
        print(PARTS, flush=True)
        for work in works:
            beside_parts(work, given.steps)
    if given.peers and (works := [work for work in PAIRS if f"peers:{work}" in given.only]):
        print(PEERS, flush=True)
        findings = [beside_genesis(given.peers, work, given.steps) for work in works]
    if "five" in given.only:
        five = measure(sys.executable, "five", 1)["compile"]
        findings.append(f"Five solvers: {five:.0f} s to build and compile")
    print("", *findings, sep="\n")


if __name__ == "__main__":
    main()
