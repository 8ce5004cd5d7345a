"""The hulls and looks of a robot's mesh files, kept on disk by content.

Finding them here needs neither trimesh nor Qhull, whose import alone takes longer.
"""

import contextlib
import functools
import hashlib
import importlib.metadata
import io
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..data import Data
from ..description import Hull, Piece, Record
from ..morphs import FileMorph
from ..runtime import cache_folder
from .cached_runs import keep
from .mesh_file import MeshFile
from .moments import Moments
from .rigid_mesh import Convex, RigidMesh, rigid_mesh, with_volume

_MAKERS = ("*mesh*", "appearance", "decomposition", "hulls", "winding", "xml")


@functools.cache
def _code() -> str:
    """A digest of what makes them, so that no change to it finds an old result."""
    sources = sorted(p for name in _MAKERS for p in Path(__file__).parent.glob(f"{name}.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources))
    return digest.hexdigest() + " ".join(map(importlib.metadata.version, ("trimesh", "coacd")))


def _packed(value: Any) -> bytes:
    """Records as JSON, beside their arrays. Nothing is pickled."""
    arrays: dict[str, Any] = {}

    def plain(item: Any) -> Any:
        if isinstance(item, Data):
            arrays[item.digest] = item.array
            return {"array": item.digest}
        return dict(item) if isinstance(item, Record) else item.tolist()

    text, stream = json.dumps(value, default=plain), io.BytesIO()
    np.savez(stream, json=np.frombuffer(text.encode(), np.uint8), **arrays)
    return stream.getvalue()


def _unpacked(data: bytes) -> Any:
    with np.load(io.BytesIO(data)) as arrays:
        return json.loads(
            arrays["json"].tobytes(),
            object_hook=lambda o: Data(arrays[o["array"]]) if list(o) == ["array"] else o,
        )


def _cached(file: MeshFile, kind: str, settings: object, make: Callable[[], Any]) -> Any:
    """What `make` gives, as the lists and dicts of JSON."""
    key = hashlib.sha256(repr((_code(), file.kind, file.zup, settings)).encode() + file.data)
    kept = cache_folder() / kind / f"{key.hexdigest()}.npz"
    with contextlib.suppress(Exception):  # whatever is wrong with it, it can be made again
        value, named, has_bad_materials = _unpacked(kept.read_bytes())
        if file.still_names(dict(named)):
            file.has_bad_materials = has_bad_materials
            return value
    file.named.clear()
    data = _packed([make(), list(file.named.items()), file.has_bad_materials])
    keep(data, kept, "A robot's meshes")
    return _unpacked(data)[0]


def _body(file: MeshFile, scale: np.ndarray, morph: FileMorph, decompose: bool) -> Any:
    from .mesh import read_surface, require_faces

    vertices, faces = read_surface(file, scale)
    require_faces(vertices, faces, str(file.path))
    vertices, faces, was_flat = with_volume(vertices, faces)
    return rigid_mesh(vertices, faces, str(file.path), morph, decompose), was_flat


def cached_body(
    file: MeshFile, scale: np.ndarray, morph: FileMorph, decompose: bool
) -> tuple[RigidMesh, bool]:
    """And whether it was flat, and so is taken as its outline, `SHEET` thick."""
    settings = scale.tolist(), decompose, morph.concavity, morph.hull_error
    make = functools.partial(_body, file, scale, morph, decompose)
    (pieces, (volume, centroid, spread)), was_flat = _cached(file, "hulls", settings, make)
    hulls = [Convex(Hull(**hull), np.array(at), np.array(size)) for hull, at, size in pieces]
    return RigidMesh(hulls, Moments(volume, np.array(centroid), np.array(spread))), was_flat


def cached_look(file: MeshFile) -> tuple[Piece, ...]:
    from .appearance import pieces_of

    return tuple(Piece(**piece) for piece in _cached(file, "looks", (), lambda: pieces_of(file)))
