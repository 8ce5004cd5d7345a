"""Rigid figures as the meshes that a browser draws."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..assets.tessellation import corner_normals, doubled_areas, scaled_shape, unit_shape
from ..build.catalogue import Figure, Label
from ..build.figures import linear, uv_of
from ..render.finishes import Finish
from ..solvers.geometry.shapes import ShapeType


def opacity_of(finish: Finish) -> float:
    return finish.opacity * (0.55 if finish.ior else 1.0)


def plain_color(finish: Finish) -> np.ndarray:
    """From 0 to 255, with a texture's mean and what it gives off."""
    color = np.array(finish.color, float)
    if finish.texture is not None:
        color *= np.resize(finish.texture.array.mean(axis=(0, 1))[:3], 3) / 255
    return np.asarray(255 * np.clip(color + np.sqrt(finish.emissive), 0, 1), np.uint8)


def indexed(corners: np.ndarray, *more: np.ndarray) -> tuple[np.ndarray, ...]:
    """The faces, and then each array of corners with one row for each distinct vertex."""
    columns = [np.asarray(x, np.float32).reshape(3 * len(corners), -1) for x in (corners, *more)]
    rows = np.ascontiguousarray(np.hstack(columns).round(6) + 0.0)
    keys = rows.view(f"V{rows.strides[0]}").ravel()
    _, first, faces = np.unique(keys, return_index=True, return_inverse=True)
    return faces.reshape(-1, 3).astype(np.uint32), *(x[first] for x in columns)


def _primitive_uv(kind: ShapeType, corners: np.ndarray, faces: int) -> np.ndarray:
    """As `paints.py` has them, at the corners. `faces` is 0 unless it is a cube's texture."""
    x, y, z = np.moveaxis(corners / np.abs(corners).max(axis=(0, 1)), 2, 0)
    if kind == ShapeType.BOX or faces:
        centre = np.stack([x, y, z], axis=2).mean(axis=1)
        axis = np.abs(centre).argmax(axis=1)[:, None]
        sign = np.sign(np.take_along_axis(centre, axis, axis=1))
        major = 2 * np.abs(np.choose(axis, (x, y, z)))
        u, v = np.choose(axis, (y * sign, -x * sign, x)) / major, np.choose(axis, (z, z, y)) / major
        v = (2 * axis + (sign < 0) + 0.5 - v) / 6 if faces == 6 else 0.5 - v
        return np.stack([0.5 + u, v], axis=2)
    middle = np.arctan2(y.mean(axis=1), x.mean(axis=1))[:, None]
    turn = np.where(np.hypot(x, y) > 1e-9, np.arctan2(y, x), middle)
    turn = middle + (turn - middle + np.pi) % (2 * np.pi) - np.pi
    down = 0.5 - z / 2 if kind == ShapeType.CYLINDER else np.arctan2(np.hypot(x, y), z) / np.pi
    return np.stack([0.5 + turn / (2 * np.pi), down], axis=2)


def _part(figure: Figure, label: Label, finish: Finish) -> Any:
    import PIL.Image
    import trimesh

    piece, colors = label.piece, None
    if piece is None:
        corners = unit_shape(figure.kind, scaled_shape(figure.kind, np.array(label.size))[0])
        shape = (1, 1) if finish.texture is None else finish.texture.array.shape
        uv = _primitive_uv(
            figure.kind, corners, finish.cube * (6 if shape[0] == 6 * shape[1] else 1)
        )
    else:
        faces = piece.faces.array[:, :: int(np.prod(np.sign(label.size)))]
        corners, uv = piece.vertices.array[faces] * np.sign(label.size), uv_of(piece)[faces]
        colors = piece.colors.array[faces] if piece.colors is not None and finish.tinted else None
    normals = (
        corner_normals(corners) if figure.smooth else doubled_areas(corners)[:, None].repeat(3, 1)
    )
    normals = normals / np.maximum(np.linalg.norm(normals, axis=2, keepdims=True), 1e-30)
    uv = uv * finish.repeat * (finish.texture is not None)
    tints = [] if colors is None else [colors]
    faces, points, normals, uv, *tints = indexed(corners, normals, uv, *tints)
    mesh = trimesh.Trimesh(points, faces, vertex_normals=normals, process=False)
    pixels = None if finish.texture is None else finish.texture.array
    image = (
        None
        if pixels is None
        else PIL.Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    )
    material = trimesh.visual.material.PBRMaterial(
        baseColorFactor=[*linear(finish.color), opacity_of(finish)],
        baseColorTexture=image,
        emissiveFactor=np.clip(finish.emissive + finish.glows * linear(finish.color), 0, 1),
        metallicFactor=0.7 * finish.metallic,
        roughnessFactor=max(finish.roughness, 0.2),
        alphaMode="BLEND" if opacity_of(finish) < 1 else "OPAQUE",
        doubleSided=True,
    )
    mesh.visual = trimesh.visual.TextureVisuals(uv=uv * (1, -1) + (0, 1), material=material)
    if tints:
        mesh.visual.vertex_attributes["color"] = np.uint8(255 * linear(tints[0] / 255))
    return mesh


def glb_of(figure: Figure, labels: Sequence[Label], finishes: Sequence[Finish]) -> bytes:
    """At a size of 1. It has a label and a finish for each of its pieces."""
    import trimesh

    parts = [_part(figure, *pair) for pair in zip(labels, finishes)]
    return bytes(trimesh.exchange.gltf.export_glb(trimesh.Scene(parts), include_normals=True))
