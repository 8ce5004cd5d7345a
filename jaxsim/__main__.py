"""The command line: `python -m jaxsim`, or `jaxsim`."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from .errors import JaxsimError


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"needs a positive whole number, but got {text!r}")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="jaxsim", description="Differentiable physics in JAX.")
    commands = parser.add_subparsers(dest="command", required=True)
    summary = "Teach a robot to run along x, by gradient descent through one second of contact."
    demo = commands.add_parser("demo", help=summary, description=summary)
    demo.add_argument("--model", type=Path, help="an MJCF or URDF file (Gymnasium's half cheetah)")
    demo.add_argument("--iterations", type=_positive, default=200, help="steps of Adam (200)")
    demo.add_argument("--starts", type=_positive, default=16, help="sequences in the batch (16)")
    demo.add_argument("--seed", type=int, default=0, help="of the starting controls (0)")
    demo.add_argument("--out", type=Path, default=Path("demo-output"), help="folder (demo-output)")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    arguments = _parser().parse_args(argv)
    from .demo.command import run

    try:
        run(arguments.model, arguments.iterations, arguments.starts, arguments.seed, arguments.out)
    except (JaxsimError, OSError) as error:
        print(f"jaxsim: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
