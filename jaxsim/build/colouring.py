"""Constraints from meshes, and their division into colours that can be solved at once."""

import itertools

import numpy as np


def edges_of(cells: np.ndarray) -> np.ndarray:
    """Of segments, triangles or tetrahedra."""
    pairs = list(itertools.combinations(range(cells.shape[1]), 2))
    return np.unique(np.sort(cells[:, pairs].reshape(-1, 2), axis=1), axis=0)


def hinges_of(faces: np.ndarray) -> np.ndarray:
    """An edge, then the far corners of two faces on it. Where more meet, each has the next."""
    turned = faces[:, [[0, 1, 2], [1, 2, 0], [2, 0, 1]]].reshape(-1, 3)
    turned[:, :2].sort(axis=1)
    turned = turned[np.lexsort(turned.T[::-1])]
    shared = (turned[:-1, :2] == turned[1:, :2]).all(axis=1)
    return np.column_stack([turned[:-1][shared], turned[1:, 2][shared]])


def coloured(constraints: np.ndarray, n_particles: int) -> np.ndarray:
    """The table that `PBDModel` holds. Each takes the emptiest colour that it may have."""
    taken = [0] * n_particles  # a bit for each colour
    members: list[list[list[int]]] = [[] for _ in range(np.bincount(constraints.ravel()).max())]
    for corners in constraints.tolist():
        barred = 0
        for corner in corners:
            barred |= taken[corner]
        free = [(len(own), c) for c, own in enumerate(members) if not barred >> c & 1]
        colour = min(free)[1] if free else len(members)
        members += [[]] if not free else []
        members[colour].append(corners)
        for corner in corners:
            taken[corner] |= 1 << colour
    shape = len(members), max(map(len, members)), constraints.shape[1]
    table = np.full(shape, n_particles, np.int32)
    for row, own in zip(table, members):
        row[: len(own)] = own
    return np.ascontiguousarray(table.transpose(2, 0, 1))
