"""SPH and cloth beside Genesis. Run it with `make benchmark-fluids`."""

import argparse
import sys

from .engines import in_a_process

HEADER = """\
| work | engine | particles | million substeps of one, a second | compile, s | peak memory, MB \
| mean height, m |
|---|---|--:|--:|--:|--:|--:|"""


def measure(peers, solver, engine, scale=1, steps=0):
    job = {"solver": solver, "engine": engine, "scale": scale, "steps": steps}
    row = in_a_process(sys.executable if engine == "jaxsim" else peers, "fluid_engines.py", job)
    row["rate"] = row["count"] / row["seconds"]
    cells = [
        solver,
        f"{engine} ({row['version']})",
        f"{row['count']:,}",
        f"{row['rate'] / 1e6:.3f}",
    ]
    cells += [f"{row['compile']:.1f}", f"{row['peak'] / 1e6:,.0f}"]
    print("|", " | ".join([*cells, f"{row['height']:.4f}" if scale == 1 else ""]), "|", flush=True)
    return row


def compare(peers, name, solvers):
    theirs = measure(peers, name, "genesis")
    for solver, steps in solvers.items():
        ours, large = measure(peers, solver, "jaxsim"), measure(peers, solver, "jaxsim", 10, steps)
        time, memory = large["growth"].values()
        yield (
            f"{solver}: {ours['rate'] / theirs['rate']:.1f}x the rate of Genesis; 10x the "
            f"particles take {time:.1f}x the time and {memory:.1f}x the memory"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", required=True, help="a Python with benchmarks/soft_peers.txt")
    peers = parser.parse_args().peers
    print(HEADER, flush=True)
    works = {"SPH": {"WCSPH": 15, "DFSPH": 4}, "cloth": {"cloth": 200}}
    findings = [line for name, own in works.items() for line in compare(peers, name, own)]
    print("", *findings, sep="\n")


if __name__ == "__main__":
    main()
