"""MPM and FEM beside Genesis and Taichi. Run it with `make benchmark-deformable`."""

import argparse
import sys

from .engines import in_a_process

HEADER = """\
| solver | engine | law | particles or elements | million substeps of one, a second \
| compile, s | peak memory, MB | mean height, m |
|---|---|---|--:|--:|--:|--:|--:|"""
TENFOLD = 10 ** (1 / 3)


def measure(peers, solver, engine, model, scale=1.0):
    job = {"solver": solver, "engine": engine, "model": model, "scale": scale}
    python = sys.executable if engine == "jaxsim" else peers
    row = in_a_process(python, "deformable_engines.py", job)
    row["rate"] = row["count"] / row["seconds"]
    cells = [solver.upper(), f"{engine} ({row['version']})", model, f"{row['count']:,}"]
    cells += [f"{row['rate'] / 1e6:.2f}", f"{row['compile']:.1f}", f"{row['peak'] / 1e6:,.0f}"]
    print(
        "|",
        " | ".join([*cells, f"{row['height']:.4f}"]),
        "|",
        flush=True,
    )
    return row


def compare(arguments, solver, model):
    theirs, ours = (measure(arguments.peers, solver, x, model) for x in ("genesis", "jaxsim"))
    rate, time = ours["rate"] / theirs["rate"], ours["compile"] / theirs["compile"]
    yield f"{rate:.1f}x the rate of Genesis, in {time:.2f} of its compile time"
    large = measure(arguments.peers, solver, "jaxsim", model, TENFOLD)
    for way, time in large["growth"].items():
        yield f"{large['count'] / ours['count']:.1f}x the size: {time:.1f}x the time in a {way}"
    if solver == "mpm":
        theirs, ours = (
            measure(arguments.peers, solver, x, "neohookean") for x in ("taichi", "jaxsim")
        )
        yield f"{ours['rate'] / theirs['rate']:.1f}x the rate of Taichi"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", required=True, help="a Python with benchmarks/soft_peers.txt")
    arguments = parser.parse_args()
    print(HEADER, flush=True)
    laws = {"mpm": "corotated", "fem": "stable_neohookean"}
    findings = [f"{k.upper()}: {line}" for k in laws for line in compare(arguments, k, laws[k])]
    print("", *findings, sep="\n")


if __name__ == "__main__":
    main()
