"""Coupled scenes beside their parts, and beside Genesis. Run it with `make benchmark-coupled`."""

import argparse
import sys

from .engines import in_a_process

PARTS = """\
| scene | substeps together | substeps alone | ms a step together | ms alone | ratio |
|---|---|---|--:|---|--:|"""
PEERS = """
| scene | engine | particles | ms a step | compile, s | height of the ball, m |
|---|---|--:|--:|--:|--:|"""


def measure(python, work, engine="jaxsim", parts=False):
    job = {"work": work, "engine": engine, "parts": parts}
    return in_a_process(python, "coupled_engines.py", job)


def show(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def beside_parts(work):
    row, names = measure(sys.executable, work, parts=True), work.split("+")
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


def beside_genesis(peers, work):
    rows = {"genesis": measure(peers, work, "genesis"), "jaxsim": measure(sys.executable, work)}
    for engine, row in rows.items():
        figures = f"{1e3 * row['seconds']:.1f}", f"{row['compile']:.1f}", f"{row['height']:.3f}"
        show(work, f"{engine} ({row['version']})", f"{row['count']:,}", *figures)
    theirs, ours = (row["count"] / row["seconds"] for row in rows.values())
    return f"{work}: {ours / theirs:.1f}x the rate of Genesis"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", help="a Python with benchmarks/soft_peers.txt")
    peers, findings = parser.parse_args().peers, []
    print(PARTS, flush=True)
    for work in ("rigid+mpm", "rigid+sph", "fem+mpm", "pbd+mpm", "fem+sph", "mpm+sph"):
        beside_parts(work)
    if peers:
        print(PEERS, flush=True)
        findings = [beside_genesis(peers, work) for work in ("rigid+mpm", "rigid+sph")]
    five = measure(sys.executable, "five")["compile"]
    print("", *findings, f"Five solvers: {five:.0f} s to build and compile", sep="\n")


if __name__ == "__main__":
    main()
