"""The finishes of all labels as a table, with their textures, and what a hit reads from it."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..assets.tessellation import doubled_areas
from ..build.catalogue import Label
from ..build.figures import linear, uv_of
from ..data import Data
from ..solvers.core.arrays import gathered, materialize, total, where
from ..solvers.core.pytree import Struct, static, with_leaves
from ..solvers.core.vector import Vec3
from ..solvers.geometry.shapes import ShapeType
from ..solvers.rays.hit import Hit
from .finishes import Finish

_LARGEST = 2048  # texels along a side
_FLAT, _CUBE, _ROUND, _WRAPPED = range(4)  # from a hit's `place` to the texture


class Material(NamedTuple):
    """Colours are amounts of light."""

    color: Vec3
    emissive: Vec3
    opacity: Array
    roughness: Array
    metallic: Array
    ior: Array
    glows: Array
    tinted: Array
    cone: Array  # below -1 unless it is a mesh light
    two_sided: Array


class _Mapping(NamedTuple):
    scale: Vec3  # of `place`
    repeat_u: Array
    repeat_v: Array
    way: Array
    faces: Array  # 6 if a cube's are below each other, or else 1
    side: Array  # in texels, or 0 with no texture
    density: Array  # texels in a metre


class Paints(Struct):
    is_textured: bool = static()
    is_layered: bool = static()  # whether any lets light through, or mirrors
    materials: Array  # (labels, 14)
    mappings: Array  # (labels, 9)
    starts: Array  # of each label's texture in `atlas`
    casts_shadow: Array
    atlas: Array  # RGBA in one integer; each texture square, and followed by its halvings


@functools.lru_cache(maxsize=64)
def _pyramid(texture: Data) -> tuple[int, np.ndarray]:
    import PIL.Image

    pixels = texture.array
    image = PIL.Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).convert("RGBA")
    side = min(1 << (max(image.size) - 1).bit_length(), _LARGEST)
    levels = [image.resize((side, side), PIL.Image.Resampling.BILINEAR)]
    while levels[-1].width > 1:
        levels.append(levels[-1].reduce(2))
    return side, np.concatenate([np.asarray(level).view("<u4").ravel() for level in levels])


def _mapping(label: Label, finish: Finish) -> list[float]:
    """A row of `_Mapping`."""
    if finish.texture is None:
        return [0.0] * 9
    size, repeat, side = np.array(label.size), np.array(finish.repeat), _pyramid(finish.texture)[0]
    if label.piece is not None:
        faces = label.piece.faces.array
        flat = np.pad(uv_of(label.piece), ((0, 0), (0, 1)))
        areas = (doubled_areas(x[faces]) for x in (flat, label.piece.vertices.array * size))
        in_uv, in_metres = (np.linalg.norm(own, axis=1).sum() for own in areas)
        scale, way, width = np.ones(3), _FLAT, np.sqrt(in_metres / max(in_uv, 1e-12))
    elif label.kind == ShapeType.PLANE:
        extent = np.ones(2) if finish.per_metre else 2 * size[:2]
        scale, way, width = np.array([*(1, -1) / extent, 0]), _FLAT, extent.mean()
    elif label.kind == ShapeType.MESH:  # soft; with no skin it has no width, and so one colour
        scale, way, width = np.sign(size), _FLAT, size[0]
    else:
        size[2] += size[0] * (label.kind == ShapeType.CAPSULE)
        scale, width = 1 / size, 2 * size.mean()
        way = {ShapeType.BOX: _CUBE, ShapeType.CYLINDER: _WRAPPED}.get(label.kind, _ROUND)
        way = _CUBE if finish.cube else way
    if finish.per_metre and label.kind != ShapeType.PLANE:
        repeat = repeat * width
    height, across = finish.texture.array.shape[:2]
    stacked = 6 if way == _CUBE and height == 6 * across else 1
    return [*scale, *repeat, way, stacked, side, side * repeat.mean() / max(width, 1e-9)]


def paints_of(labels: Sequence[Label], finishes: Sequence[Finish]) -> Paints:
    """In NumPy. A last row serves the label -1."""
    labels, finishes = [*labels, Label(-1)], [*finishes, Finish((0.0, 0.0, 0.0))]
    starts, atlas = {}, [np.zeros(1, np.uint32)]
    for texture in dict.fromkeys(f.texture for f in finishes if f.texture is not None):
        starts[texture] = sum(map(len, atlas))
        atlas.append(_pyramid(texture)[1])
    materials = [
        (
            *f.color,
            *f.emissive,
            f.opacity,
            f.roughness,
            f.metallic,
            f.ior,
            f.glows,
            f.tinted,
            -2 if f.cone is None else f.cone,
            f.two_sided,
        )
        for f in finishes
    ]
    columns: Any = (
        np.array(materials, float),
        np.array([_mapping(*pair) for pair in zip(labels, finishes)], float),
        np.array([starts.get(finish.texture, 0) for finish in finishes], np.int32),  # type: ignore[arg-type]
        np.array([finish.casts_shadow for finish in finishes]),
        np.concatenate(atlas),
    )
    columns[0][:, :3] = linear(columns[0][:, :3])
    clear = any((texels >> 24 < 255).any() for texels in atlas[1:])
    layered = clear or any(f.opacity < 1 or f.ior or f.metallic for f in finishes)
    return Paints(bool(starts), layered, *columns)


def _uv(own: _Mapping, place: Vec3) -> tuple[Array, Array]:
    x, y, z = point = place.scale(own.scale)
    ax, ay, az = (jnp.abs(c) for c in point)
    on_x, on_y = (ax >= ay) & (ax >= az), ay >= az
    face = jnp.where(on_x, 1.0 * (x < 0), jnp.where(on_y, 2.0 + (y < 0), 4.0 + (z < 0)))
    major = 2 * jnp.maximum(jnp.maximum(ax, ay), jnp.maximum(az, 1e-9))
    across = jnp.where(on_x, y * jnp.sign(x), jnp.where(on_y, -x * jnp.sign(y), x))
    cube = 0.5 + across / major, 0.5 - jnp.where(on_x | on_y, z, y) / major
    cube = cube[0], jnp.where(own.faces > 1, (face.astype(x.dtype) + cube[1]) / 6, cube[1])
    down = jnp.arctan2(jnp.hypot(x, y), z) / np.pi
    turned = 0.5 + jnp.arctan2(y, x) / (2 * np.pi), jnp.where(own.way == _ROUND, down, 0.5 - z / 2)
    corner = jnp.where(own.scale.z == 0, 0.5, 0.0).astype(x.dtype)  # a plane's is not its origin
    flat = x + corner, y + corner
    u, v = where(own.way == _FLAT, flat, where(own.way == _CUBE, cube, turned))
    return u * own.repeat_u, v * own.repeat_v


def _texel(paints: Paints, hit: Hit, footprint: Array) -> tuple[Vec3, Array]:
    """Bilinear, in the halving whose texels are about as wide as the pixel."""
    rows = lax.optimization_barrier(paints.mappings[hit.label])
    own = with_leaves(_Mapping(Vec3(0, 0, 0), 0, 0, 0, 0, 0, 0), jnp.unstack(rows, axis=1))  # type: ignore[arg-type]
    full = jnp.maximum(own.side, 1)
    level = jnp.clip(jnp.round(jnp.log2(footprint * own.density + 1e-9)), 0, jnp.log2(full) + 0.1)
    full = full.astype(jnp.int32)
    side = full >> level.astype(jnp.int32)
    start = paints.starts[hit.label] + (full * full - side * side) * 4 // 3
    u, v = ((c - jnp.floor(c)) * side.astype(c.dtype) - 0.5 for c in _uv(own, hit.place))
    side, start, u, v = lax.optimization_barrier((side, start, u, v))
    terms = []
    for i, j in np.ndindex(2, 2):
        column, row = (
            (jnp.floor(c).astype(jnp.int32) + k) & (side - 1) for c, k in ((u, i), (v, j))
        )
        weight = jnp.abs(1 - i - (u - jnp.floor(u))) * jnp.abs(1 - j - (v - jnp.floor(v))) / 255
        terms.append(
            lax.optimization_barrier((gathered(paints.atlas, start + row * side + column), weight))
        )
    *shares, alpha = (
        total(((texel >> shift) & 255).astype(u.dtype) * weight for texel, weight in terms)
        for shift in (0, 8, 16, 24)
    )
    light = [s * (s * (s * 0.305306011 + 0.682171111) + 0.012522878) for s in shares]  # ~ `linear`
    plain = jax.tree.map(jnp.ones_like, (Vec3(*light), alpha))
    return where(own.side > 0, (Vec3(*light), alpha), plain)


def material_at(paints: Paints, hit: Hit, footprint: Array) -> Material:
    """`footprint` is about how wide a pixel is on the surface, in metres."""
    rows = lax.optimization_barrier(paints.materials[hit.label])
    zero: Any = Vec3(0, 0, 0)  # type: ignore[arg-type]
    own: Material = with_leaves(Material(zero, zero, *[zero.x] * 8), jnp.unstack(rows, axis=1))
    color, opacity = where(own.tinted > 0, own.color.scale(hit.tint), own.color), own.opacity
    if paints.is_textured:
        texel, alpha = _texel(paints, hit, footprint)
        color, opacity = color.scale(texel), opacity * alpha
    color, opacity = materialize((color, opacity))
    return own._replace(color=color, opacity=opacity)
