"""The demo from start to finish."""

import importlib.util
from pathlib import Path

import numpy as np

from ..errors import JaxsimError
from ..runtime import init
from .optimise import optimise
from .task import load


def _package_folder(name: str) -> Path:
    spec = importlib.util.find_spec(name)
    if spec is None or spec.origin is None:
        raise JaxsimError(
            f'The demo needs {name}. Run pip install ".[examples]" in the clone, '
            f"or pip install {name}."
        )
    return Path(spec.origin).parent


def run(model: Path | None, iterations: int, starts: int, seed: int, out: Path) -> None:
    """Optimise, then write `controls.npy` and `demo.png` to the folder `out`."""
    _package_folder("matplotlib")  # whatever can fail should fail before the long part
    path = model or _package_folder("gymnasium") / "envs/mujoco/assets/half_cheetah.xml"
    init()
    task = load(path)
    out.mkdir(parents=True, exist_ok=True)
    print(f"{path.name}: {task.robot.n_dofs} degrees of freedom, {len(task.centre)} controls.")
    print(f"Compiling the gradient of {starts} rollouts...", flush=True)
    result = optimise(task, iterations, starts, seed)
    np.save(out / "controls.npy", result.controls)

    from .picture import draw

    seconds = len(result.controls) * task.scene.dt
    summary = f"{path.name} travels {result.distance:.2f} m in {seconds:.1f} s"
    draw(out / "demo.png", summary, task, result)
    if failed := np.isinf(result.losses).sum():
        print(f"{failed} of {result.losses.size} rollouts failed, and were passed over.")
    print(f"{summary}.\nWrote {out / 'demo.png'} and {out / 'controls.npy'}.")
