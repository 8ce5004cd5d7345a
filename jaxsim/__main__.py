"""The command line: `python -m jaxsim`, or `jaxsim`."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .commands.text import plain
from .errors import JaxsimError, JaxsimWarning


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"needs a positive whole number, but got {text!r}")
    return int(text)


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.replace(":=", "=", 1).partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"needs NAME=VALUE, but got {text!r}")
    return name, value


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
    summary = "Print a robot file's tree and masses, each repair, and each thing ignored."
    check = commands.add_parser("check", help=summary, description=summary)
    check.add_argument("robot", type=Path, metavar="ROBOT", help="URDF, xacro, MJCF or USD")
    check.add_argument("--fixed", action="store_true", help="hold its base in place")
    pairs: Any = {"type": _pair, "action": "append", "default": []}
    check.add_argument("--package", metavar="NAME=FOLDER", help="where a package is", **pairs)
    check.add_argument("--arg", metavar="NAME=VALUE", help="an argument for xacro", **pairs)
    for name, files, summary in (
        ("info", ["FILE"], "Say what a saved scene, checkpoint or trajectory holds."),
        (
            "verify",
            ["FILE"],
            "Check its sums, simulate it again, and name the first frame to differ.",
        ),
        (
            "diff",
            ["A", "B"],
            "Say how two files differ. The status is 1 if they do, 2 on an error.",
        ),
    ):
        command = commands.add_parser(name, help=summary, description=summary)
        for file in files:
            command.add_argument("files", type=Path, action="append", metavar=file)
    return parser


def _run(arguments: argparse.Namespace) -> int:
    if arguments.command == "check":
        from .commands import check

        packages, xacro_args = dict(arguments.package), dict(arguments.arg)
        return check.run(arguments.robot, arguments.fixed, packages, xacro_args)
    if arguments.command != "demo":
        from .commands import diff, info, verify

        command: Any = {"info": info, "verify": verify, "diff": diff}[arguments.command]
        return int(command.run(*arguments.files))
    from .demo.command import run

    run(arguments.model, arguments.iterations, arguments.starts, arguments.seed, arguments.out)
    return 0


def _complain(text: str) -> None:
    print("\n".join(map(plain, f"jaxsim: {text}".split("\n"))), file=sys.stderr)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _complain(f"warning: {message}")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    arguments = _parser().parse_args(argv)
    try:
        with warnings.catch_warnings(action="default", category=JaxsimWarning):
            warnings.showwarning = _show_warning
            return _run(arguments)
    except (JaxsimError, OSError) as error:
        _complain(str(error))
        return 2 if arguments.command == "diff" else 1


if __name__ == "__main__":
    sys.exit(main())
