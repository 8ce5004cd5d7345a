"""The command line: `python -m jaxsim`, or `jaxsim`."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .commands.text import plain
from .errors import JaxsimError, JaxsimWarning
from .options import ViewerOptions


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"needs a positive whole number, but got {text!r}")
    return int(text)


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.replace(":=", "=", 1).partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"needs NAME=VALUE, but got {text!r}")
    return name, value


def _index(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"needs a whole number from 0 up, but got {text!r}")
    return int(text)


def _add_pictures(commands: Any) -> None:
    summary = "Open a robot, a mesh, a saved scene or a trajectory in a browser."
    view = commands.add_parser("view", help=summary, description=summary)
    view.add_argument("file", type=Path, metavar="FILE")
    view.add_argument("--fixed", action="store_true", help="hold a robot's base in place")
    view.add_argument("--play", action="store_true", help="do not start paused")
    view.add_argument("--host", default="127.0.0.1", help="to serve on (127.0.0.1)")
    view.add_argument("--port", type=_index, default=8080, help="to serve on (8080)")
    summary = "Film a saved trajectory in real time."
    render = commands.add_parser("render", help=summary, description=summary)
    render.add_argument("path", type=Path, metavar="FILE")
    render.add_argument("--out", type=Path, help="an .mp4 or .gif, or a .png of the last frame")
    render.add_argument("--fps", type=_positive, default=30, help="frames a second (30)")
    render.add_argument(
        "--camera", type=_index, dest="index", help="one of the scene's (its first)"
    )
    render.add_argument("--env", type=_index, help="the environment of a batch (0)")
    render.add_argument("--res", type=_positive, nargs=2, metavar=("WIDTH", "HEIGHT"))
    for name in ("pos", "lookat"):
        render.add_argument(f"--{name}", type=float, nargs=3, metavar=("X", "Y", "Z"))
    render.add_argument("--fov", type=float, help="from top to bottom, in degrees")
    render.add_argument("--spp", type=_positive, help="rays for each pixel")
    render.add_argument("--ray-trace", action="store_true", dest="traced", help="slower and finer")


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
    _add_pictures(commands)
    return parser


def _run(arguments: argparse.Namespace) -> int:
    if arguments.command == "check":
        from .commands import check

        packages, xacro_args = dict(arguments.package), dict(arguments.arg)
        return check.run(arguments.robot, arguments.fixed, packages, xacro_args)
    if arguments.command == "view":
        from .commands import view

        served = {"host": arguments.host, "port": arguments.port, "paused": not arguments.play}
        return view.run(arguments.file, arguments.fixed, ViewerOptions(**served))
    if arguments.command == "render":
        from .commands import render

        return render.run(**{k: v for k, v in vars(arguments).items() if k != "command"})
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
