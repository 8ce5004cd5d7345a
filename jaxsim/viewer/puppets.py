"""A scene's figures as nodes of a viser scene, posed by states. Nodes have numbers for names."""

import collections
import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from ..assets.tessellation import corner_normals, scaled_shape, unit_shape
from ..build.catalogue import Figure, Label, SoftFigure
from ..build.figures import figures_of
from ..errors import SceneError
from ..morphs import Box
from ..render import debug, framing, moments
from ..render.finishes import Finish
from ..render.scenery import CONTACT_COLOR, HORIZON, Scenery
from ..sim.model import Model
from ..sim.posture import geom_table
from ..sim.state import SimState
from ..solvers.geometry.shapes import ShapeType
from ..solvers.rays.blobs import LEVEL
from ..solvers.rays.figures import BlobSpec, Posture, blob
from .models import glb_of, indexed, opacity_of, plain_color

_MOST_ENVS = 64


def _unposed(count: int) -> dict[str, Any]:
    turns = np.tile((1.0, 0, 0, 0), (count, 1))
    return {"batched_wxyzs": turns, "batched_positions": np.zeros((count, 3)), "lod": "off"}


def _change(node: Any, **values: Any) -> None:
    """Only what differs is sent, which also keeps saved pages small."""
    for name, value in values.items():
        value = np.ascontiguousarray(value, np.uint32 if name == "faces" else np.float32)
        if not np.array_equal(getattr(node, name), value):
            setattr(node, name, value)


def _copies(
    nodes: Any, name: str, kind: ShapeType, length: float, colors: Any, opacity: float
) -> Any:
    corners = unit_shape(kind, length, 6)
    faces, points, _ = indexed(corners, corner_normals(corners).round(1))
    given = {"batched_colors": colors, "opacity": opacity if opacity < 1 else None}
    start = _unposed(np.size(colors) // 3)
    return nodes.add_batched_meshes_simple(name, points, faces, **start, **given)


class Rigids:
    """Figures of one mesh share a node."""

    def __init__(
        self,
        nodes: Any,
        root: str,
        scenery: Scenery,
        n_envs: int,
        figures: Sequence[Figure],
        labels: Any,
        finishes: Any,
    ) -> None:
        self._rows, self._nodes = framing.rows_of(scenery, figures), []
        self._capsules = np.array([figure.kind == ShapeType.CAPSULE for figure in figures])
        groups: dict[Any, list[int]] = collections.defaultdict(list)
        for i, figure in enumerate(figures):
            own = slice(figure.label, figure.label + (len(figure.pieces) or 1))
            label, finish = labels[figure.label], finishes[figure.label]
            length = scaled_shape(figure.kind, np.array(label.size))[0]
            if figure.kind == ShapeType.PLANE:
                key: Any = ("plane", i)
            elif figure.pieces or finish.texture is not None or finish.metallic:
                pieces = zip(labels[own], figure.pieces or [None])
                signs = tuple(np.sign(label.size)) if figure.pieces else label.size
                parts = tuple(
                    Label(0, kind=figure.kind, size=signs, piece=piece) for _, piece in pieces
                )
                key = ("glb", parts, tuple(finishes[own]), figure.smooth)
            else:
                key = ("plain", figure.kind, length, opacity_of(finish))
            groups[key].append(i)
        for k, ((way, *key), rows) in enumerate(groups.items()):
            name, figure = f"{root}/{k}", figures[rows[0]]
            if way == "plane":
                node = _ground(nodes, name, labels[figure.label].size, finishes[figure.label])
            elif way == "glb":
                node = nodes.add_batched_glb(name, glb_of(figure, *key[:2]), **_unposed(1))
            else:
                colors = np.tile(
                    [plain_color(finishes[figures[i].label]) for i in rows], (n_envs, 1)
                )
                node = _copies(nodes, name, key[0], key[1], colors, key[2])
            self._nodes.append((way, node, rows))

    def pose(self, postures: Posture, offsets: np.ndarray) -> None:
        if self._rows is None:
            return
        pos, quat, size, present = jax.device_get(framing.places(self._rows, postures))
        scale = np.abs(np.where(self._capsules[:, None], size[..., :1], size)) * present[..., None]
        for way, node, rows in self._nodes:
            if way == "plane":  # one serves all environments
                _change(node, position=pos[0, rows[0]], wxyz=quat[0, rows[0]])
                continue
            _change(
                node,
                batched_positions=(pos[:, rows] + offsets[:, None]).reshape(-1, 3),
                batched_wxyzs=quat[:, rows].reshape(-1, 4),
                batched_scales=np.maximum(scale[:, rows].reshape(-1, 3), 1e-9),
            )


def _ground(nodes: Any, name: str, size: Any, finish: Finish) -> Any:
    color, opacity = plain_color(finish), opacity_of(finish)
    grid = nodes.add_grid(
        name,
        2 * size[0] or 10,
        2 * size[1] or 10,
        infinite_grid=not all(size[:2]),
        fade_distance=60,
        cell_color=np.uint8(0.88 * color),
        section_color=np.uint8(0.72 * color),
    )
    # The grid's own plane is sorted among clear things, and would paint over some of them.
    corners = np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)])
    nodes.add_mesh_simple(
        f"{name}/floor",
        corners * (size[0] or 200, size[1] or 200, 0) - (0, 0, 1e-3),
        np.array([(0, 1, 2), (0, 2, 3)]),
        color=color,
        opacity=opacity if opacity < 1 else None,
        cast_shadow=False,
    )
    return grid


@functools.partial(jax.jit, static_argnums=0)
def _blobs(spec: BlobSpec, postures: Posture) -> Any:
    return jax.lax.map(functools.partial(blob, spec), postures)


def _surfaces(
    spec: BlobSpec, postures: Posture, offsets: np.ndarray
) -> tuple[Any, Any, np.ndarray]:
    """Vertices and faces for all environments, and which particles they enclose."""
    from skimage.measure import marching_cubes

    own, within = jax.device_get(_blobs(spec, postures))
    points, faces = [np.zeros((3, 3))], [np.arange(3)[None]]
    for k, offset in enumerate(offsets):
        if own.fraction[k].max() > LEVEL:
            found, cells, *_ = marching_cubes(
                np.array(own.fraction[k]), LEVEL, gradient_direction="ascent"
            )
            low, density = (np.array([c[k] for c in vector]) for vector in (own.low, own.density))
            faces.append(cells + sum(map(len, points)))
            points.append(found / density + low + offset)
    return np.concatenate(points), np.concatenate(faces), within


class Puppets:
    """All that is drawn of one build of a scene."""

    def __init__(
        self,
        server: Any,
        scenery: Scenery,
        offsets: np.ndarray,
        n_envs: int | None,
        envs_idx: Any = None,
    ) -> None:
        self._nodes, self.scenery, self._root = (
            server.scene,
            scenery,
            server.scene.add_frame("/scene", False),
        )
        chosen = scenery.options.vis.rendered_envs_idx if envs_idx is None else envs_idx
        self.envs = np.arange(min(n_envs or 1, _MOST_ENVS)) if chosen is None else np.array(chosen)
        if self.envs.max() >= (n_envs or 1):
            raise SceneError(
                f"rendered_envs_idx has {self.envs.max()}, but must be below {n_envs or 1}."
            )
        self.offsets, catalogue = np.asarray(offsets)[self.envs], scenery.catalogue
        given = (scenery, len(self.envs), catalogue.rigid, catalogue.labels, scenery.finishes)
        self._rigids = Rigids(self._nodes, "/scene/rigid", *given)
        self._blobs = {
            s.label: s
            for s in figures_of(
                catalogue._replace(rigid=[], soft=[f for f in catalogue.soft if f.blob])
            ).blobs
        }
        self._made: dict[str, Any] = {}
        self._overlay: tuple[Any, Rigids | None] = (None, None)
        self._light()

    def _light(self) -> None:
        scenery, nodes = self.scenery, self._nodes
        vis, own = scenery.options.vis, bool(scenery.lights)
        nodes.set_background_image(
            np.full((2, 2, 3), np.multiply(255, vis.background_color or HORIZON), np.uint8), "png"
        )
        nodes.configure_default_lights(not own, vis.shadow)
        nodes.configure_environment_map(
            "city", environment_intensity=1.5 * np.mean(vis.ambient_light)
        )
        for k, light in enumerate(scenery.lights):
            name, shadow = f"/scene/light/{k}", light.castshadow and vis.shadow
            given = {
                "color": light.color,
                "intensity": np.pi * light.intensity,
                "cast_shadow": shadow,
            }
            if light.directional:
                nodes.add_light_directional(name, position=-np.array(light.dir), **given)
                continue
            given |= {"position": light.pos, "decay": 2.0 * bool(light.attenuation)}
            given["intensity"] = np.pi * light.intensity / (light.attenuation or 1)
            if light.dir is None:
                nodes.add_light_point(name, **given)
            else:
                cone = min(np.radians(light.cutoff), np.pi / 2)
                nodes.add_light_spot(name, direction=light.dir, angle=cone, penumbra=0.2, **given)

    def remove(self) -> None:
        self._root.remove()

    def _shown(self, tree: Any, state: SimState) -> Any:
        """On the host, with an axis of the environments that are shown."""
        return jax.tree.map(lambda x: np.asarray(x)[self.envs if state.n_envs else None], tree)

    def postures(self, model: Model, state: SimState) -> Posture:
        return self._shown(moments.postures(state, geom_table(model)), state)

    def _node(self, name: str, make: Any, **values: Any) -> None:
        """Made with `values` the first time, and changed to them later."""
        if name in self._made:
            _change(self._made[name], **values)
        else:
            self._made[name] = make(f"/scene/{name}", **values)

    def _soft(self, figure: SoftFigure, postures: Posture) -> None:
        finish, nodes, name = (
            self.scenery.finishes[figure.label],
            self._nodes,
            f"soft/{figure.label}",
        )
        color, opacity = plain_color(finish), opacity_of(finish)
        points = np.stack([*postures.points], axis=-1) + self.offsets[:, None]
        shown = postures.active[:, figure.cells].all(axis=2)
        is_box = isinstance(
            self.scenery.entities[self.scenery.catalogue.labels[figure.label].entity].morph, Box
        )
        skin = {"color": color, "opacity": opacity if opacity < 1 else None, "side": "double"}
        if figure.blob:
            vertices, faces, within = _surfaces(self._blobs[figure.label], postures, self.offsets)
            self._node(
                f"{name}s",
                functools.partial(nodes.add_mesh_simple, **skin),
                vertices=vertices,
                faces=faces,
            )
            shown = shown & ~within
        if figure.cells.shape[1] == 3:
            used, cells = np.unique(figure.cells, return_inverse=True)
            faces = cells.reshape(1, -1, 3) + len(used) * np.arange(len(points))[:, None, None]
            make = functools.partial(
                nodes.add_mesh_simple, flat_shading=is_box or not figure.smooth, **skin
            )
            self._node(name, make, vertices=points[:, used].reshape(-1, 3), faces=faces[shown])
        elif figure.cells.shape[1] == 2:
            make = functools.partial(
                nodes.add_line_segments, colors=color, thickness=2 * figure.radius
            )
            self._node(name, make, points=points[:, figure.cells][shown])
        else:
            looks = {
                "point_size": 2 * figure.radius,
                "point_shape": "circle",
                "precision": "float32",
            }
            make = functools.partial(nodes.add_point_cloud, colors=color, **looks)
            self._node(name, make, points=points[:, figure.cells[:, 0]][shown])

    def _smoke(self, density: np.ndarray) -> None:
        """A translucent blot for each cell that has any."""
        haze: Any = self.scenery.haze
        cell = np.array(haze.grid.spacing)
        depth = density * haze.extinction[:, None, None, None] * cell.mean()
        env, kind, *place = np.nonzero(depth > 0.01)
        centres = (np.transpose(place) + 0.5) * cell + haze.grid.bounds[0] + self.offsets[env]
        blots = {
            "centers": centres,
            "covariances": np.tile(np.diag((0.6 * cell) ** 2), (len(env), 1, 1)),
            "rgbs": haze.colors[kind] ** (1 / 2.2),
            "opacities": 1 - np.exp(-depth[env, kind, *place] / 2.3)[:, None],
        }
        if len(env):
            self._made["smoke"] = self._nodes.add_gaussian_splats("/scene/smoke", **blots)
        elif "smoke" in self._made:
            self._made.pop("smoke").remove()

    def _arrows(self, arrows: Any) -> None:
        start, end = ((x + self.offsets[:, None]).reshape(-1, 3) for x in arrows[:2])
        pos, quat, size = debug.along(start, end, np.maximum(arrows.radius.ravel(), 1e-9))
        if "contacts" not in self._made:
            color = plain_color(Finish(CONTACT_COLOR[:3]))
            self._made["contacts"] = _copies(
                self._nodes, "/scene/contacts", ShapeType.CYLINDER, 0, color, 1
            )
        _change(
            self._made["contacts"], batched_positions=pos, batched_wxyzs=quat, batched_scales=size
        )

    def pose(
        self, model: Model, state: SimState, overlay: tuple[list[Figure], list[Finish]]
    ) -> None:
        postures, scenery = self.postures(model, state), self.scenery
        self._rigids.pose(postures, self.offsets)
        for figure in scenery.catalogue.soft:
            self._soft(figure, postures)
        if state.smoke is not None:
            self._smoke(self._shown(state.smoke.density, state))
        if (arrows := moments.contact_arrows(scenery, model, state)) is not None:
            self._arrows(self._shown(arrows, state))
        if overlay is not self._overlay[0]:
            if "drawn" in self._made:
                self._made["drawn"].remove()
            self._made["drawn"] = self._nodes.add_frame("/scene/drawn", False)
            finishes = [*scenery.finishes, *overlay[1]]
            given = (scenery, len(self.envs), overlay[0], [Label(-1)] * len(finishes), finishes)
            self._overlay = overlay, Rigids(self._nodes, "/scene/drawn", *given)
        assert self._overlay[1] is not None, "it was just made"
        self._overlay[1].pose(postures, self.offsets)


def aim(server: Any, puppets: Puppets, postures: Sequence[Posture]) -> None:
    """Set the first view, as the options have it, or else so that it takes in these postures."""
    own, camera = puppets.scenery.options.viewer, server.initial_camera
    boxes = np.array([framing.bounds(puppets.scenery, each, puppets.offsets) for each in postures])
    box = np.array([boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)])
    pos, lookat = framing.view_of(box, 0.75 * own.camera_fov)
    camera.position, camera.look_at = own.camera_pos or pos, own.camera_lookat or lookat
    camera.up, camera.fov = own.camera_up, np.radians(own.camera_fov)
