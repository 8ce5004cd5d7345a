"""The demo's picture: a strip of poses above the loss curve."""

from pathlib import Path

import jax
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.spatial import ConvexHull

from ..sim.rollout import rollout
from .optimise import Result
from .outline import surface_points
from .task import Task

_POSES = 6


def _draw_poses(axes: list[Axes], task: Task, result: Result) -> None:
    model, start = task.scene.model, task.scene.get_state()
    _, path = rollout(model, start, result.controls, control=task.apply, observe=lambda _, s: s)
    frames = np.linspace(0, len(result.controls), len(axes)).round().astype(int)
    states = jax.tree.map(lambda a, b: np.concatenate([a[None], b])[frames], start, path)
    solids = [geom for geom in task.robot.geoms if not geom.type.is_ground]
    base = np.asarray(task.robot.get_pos(state=states))
    points = [surface_points(geom, model, states) for geom in solids]
    cloud = np.concatenate([base[:, None], *points], axis=1)
    middle = (cloud[..., 0].min(axis=1) + cloud[..., 0].max(axis=1)) / 2
    low, high = min(cloud[..., 2].min(), 0.0), cloud[..., 2].max()
    reach = max(0.55 * np.ptp(cloud[..., 0], axis=1).max(), 0.45 * (high - low), 0.1)
    for k, ax in enumerate(axes):
        colour = colormaps["viridis"](0.25 + 0.5 * k / (len(axes) - 1))
        for shape in sorted(points, key=lambda p: -p[k, :, 1].mean()):
            side = shape[k][:, [0, 2]]
            ax.fill(*side[ConvexHull(side).vertices].T, facecolor=colour, edgecolor="white", lw=0.6)
        ax.axhspan(low - reach, 0, color="0.88", zorder=0)
        ax.set(xlim=(middle[k] - reach, middle[k] + reach), aspect="equal", yticks=[])
        ax.set_ylim(low - 0.1 * reach, high + 0.1 * reach)
        ax.set_title(f"{states.time[k]:.1f} s", fontsize=10)
        ax.set_xticks([base[k, 0]], [f"{base[k, 0] - base[0, 0]:.2f} m"])
        ax.spines[:].set_visible(False)


def _draw_losses(ax: Axes, losses: np.ndarray) -> None:
    iteration = np.arange(1, len(losses) + 1)
    lines = ax.plot(iteration, np.where(np.isfinite(losses), losses, np.nan), color="0.75", lw=0.6)
    lines[0].set_label("each start")
    ax.plot(iteration, np.minimum.accumulate(losses.min(axis=1)), "C0", lw=2, label="best so far")
    ax.set(xlabel="iteration", ylabel="loss (effort + tilt - metres travelled)")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, loc="lower left")


def draw(path: Path, title: str, task: Task, result: Result) -> None:
    figure = Figure(figsize=(11, 5.5), layout="constrained")
    grid = figure.add_gridspec(2, _POSES, height_ratios=(1, 1.6))
    _draw_poses([figure.add_subplot(grid[0, k]) for k in range(_POSES)], task, result)
    _draw_losses(figure.add_subplot(grid[1, :]), result.losses)
    figure.suptitle(title, parse_math=False)  # a file name may hold dollar signs
    figure.savefig(path, dpi=110)
