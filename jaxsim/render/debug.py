"""Things that users draw beside the entities, made of the same figures."""

import collections
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..assets.rotations import to_matrix
from ..assets.tessellation import revolved
from ..build.catalogue import Figure
from ..data import Data
from ..description import IDENTITY, Piece
from ..solvers.geometry.shapes import ShapeType
from .finishes import Finish

AXIS_COLORS = np.array([[0.9, 0.2, 0.2, 1], [0.2, 0.75, 0.25, 1], [0.2, 0.4, 0.95, 1]])


def piece_of(corners: np.ndarray) -> Piece:
    """From (n, 3, 3) triangles."""
    faces = np.arange(corners.size // 3).reshape(-1, 3)
    return Piece(vertices=Data(corners.reshape(-1, 3), np.float32), faces=Data(faces, np.int32))


_CONE = piece_of(revolved(np.array([0, 1, 0.0]), np.array([-1, -1, 1.0]), 16))


class Marks(NamedTuple):
    """Shapes of one kind, in rows."""

    kind: ShapeType
    pos: np.ndarray
    quat: np.ndarray
    size: np.ndarray
    rgba: np.ndarray
    piece: Piece | None = None
    link: int = -1


def _marks(kind: ShapeType, pos: Any, quat: Any, size: Any, rgba: Any, piece: Any = None) -> Marks:
    pos = np.reshape(pos, (-1, 3))
    wide = (np.broadcast_to(x, (len(pos), n)) for x, n in ((quat, 4), (size, 3), (rgba, 4)))
    return Marks(kind, pos, *wide, piece)  # type: ignore[arg-type, call-arg]


def balls(pos: np.ndarray, radius: float, rgba: np.ndarray) -> list[Marks]:
    return [_marks(ShapeType.SPHERE, pos, IDENTITY, radius, rgba)]


def box(low: np.ndarray, high: np.ndarray, rgba: np.ndarray) -> list[Marks]:
    return [_marks(ShapeType.BOX, (low + high) / 2, IDENTITY, (high - low) / 2 + 1e-9, rgba)]


def mesh(corners: np.ndarray, rgba: np.ndarray) -> list[Marks]:
    return [_marks(ShapeType.MESH, np.zeros(3), IDENTITY, 1.0, rgba, piece_of(corners))]


def along(start: np.ndarray, end: np.ndarray, radius: Any) -> tuple[np.ndarray, ...]:
    """The places, turns and sizes of shapes whose z axes run from `start` to `end`."""
    way = np.reshape(end - start, (-1, 3))
    length = np.linalg.norm(way, axis=1)
    quat = np.column_stack([length + way[:, 2], -way[:, 1], way[:, 0], 0 * length])
    quat[~quat.any(axis=1)] = (0, 1, 0, 0)
    size = np.column_stack([radius + 0 * length, radius + 0 * length, np.maximum(length / 2, 1e-9)])
    return (start + end) / 2, quat / np.linalg.norm(quat, axis=1, keepdims=True), size


def lines(start: np.ndarray, end: np.ndarray, radius: float, rgba: np.ndarray) -> list[Marks]:
    return [_marks(ShapeType.CYLINDER, *along(start, end, radius), rgba)]  # type: ignore[call-arg]


def arrows(start: np.ndarray, way: np.ndarray, radius: float, rgba: np.ndarray) -> list[Marks]:
    length = np.linalg.norm(way, axis=-1, keepdims=True)
    neck = start + way * (1 - np.minimum(0.4, 6 * radius / np.maximum(length, 1e-12)))
    heads = _marks(ShapeType.MESH, *along(neck, start + way, 2.2 * radius), rgba, _CONE)  # type: ignore[call-arg]
    return [*lines(start, neck, radius, rgba), heads]


def frames(
    transforms: np.ndarray, length: float, origin: float, radius: float, rgba: np.ndarray | None
) -> list[Marks]:
    pos, axes = transforms[:, :3, 3], transforms[:, :3, :3].swapaxes(1, 2).reshape(-1, 3)
    colors = np.tile(AXIS_COLORS, (len(pos), 1)) if rgba is None else rgba
    hubs = balls(pos, origin, np.array([0.9, 0.9, 0.9, 1]) if rgba is None else rgba)
    return hubs + arrows(pos.repeat(3, axis=0), axes * length, radius, colors)


def link_frames(links: Iterable[int], length: float) -> list[Marks]:
    one = frames(np.eye(4)[None], length, 0.03 * length, 0.015 * length, None)
    return [marks._replace(link=link) for link in links for marks in one]


class DebugObject:
    """What a `draw_debug_` call drew. `pose` is the 4x4 transform that it has been moved by."""

    def __init__(self, name: str, marks: list[Marks], pose: np.ndarray | None = None) -> None:
        self._name, self._marks = name, marks
        self.pose = np.eye(4) if pose is None else pose

    def __repr__(self) -> str:
        return f"<DebugObject: {self._name}>"

    def placed(self) -> list[Marks]:
        from scipy.spatial.transform import Rotation  # it is slow to import

        turn = Rotation.from_matrix(self.pose[:3, :3])
        return [
            own._replace(
                pos=own.pos @ self.pose[:3, :3].T + self.pose[:3, 3],
                quat=(turn * Rotation.from_quat(own.quat.copy(), scalar_first=True)).as_quat(
                    scalar_first=True
                ),
            )
            for own in self._marks
            if len(own.pos)
        ]


def transform_from(pos: Any, quat: Any) -> np.ndarray:
    return np.block([[to_matrix(quat), np.reshape(pos, (3, 1))], [np.eye(4)[3:]]])


def _filled(count: int) -> int:
    return 1 << (max(count, 4) - 1).bit_length()


def overlay_of(marks: Sequence[Marks], first_label: int) -> tuple[list[Figure], list[Finish]]:
    """Their counts are padded to powers of two, so that few changes need a new compilation."""
    labels: dict[tuple[float, ...], int] = {}
    groups: dict[Any, list[Figure]] = collections.defaultdict(list)
    for own in marks:
        pieces = (own.piece,) if own.piece else ()
        for pos, quat, size, rgba in zip(*own[1:5]):
            label = labels.setdefault(tuple(rgba), first_label + len(labels))
            figure = Figure(own.kind, label, pos, quat, size, pieces, link=own.link)
            groups[own.kind, pieces].append(figure)
    figures = [
        figure
        for own in groups.values()
        for figure in own + [own[0]._replace(gate=-2)] * (_filled(len(own)) - len(own))
    ]
    colors = [*labels, *[(0, 0, 0, 1)] * (_filled(len(labels)) - len(labels))]
    return figures, [marker(rgba) for rgba in colors]


def marker(rgba: Sequence[float]) -> Finish:
    """It glows a little, so that it shows in the shade."""
    glow = 0.3 * np.square(rgba[:3])
    return Finish(tuple(rgba[:3]), rgba[3], emissive=tuple(glow), roughness=0.8, casts_shadow=False)
