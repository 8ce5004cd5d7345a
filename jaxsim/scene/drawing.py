"""Debug drawing. It shows in the viewer and in cameras with `debug=True`, and is never saved."""

import itertools
from typing import Any

import numpy as np

from ..errors import SceneError
from ..render import debug
from ..render.camera import Camera
from ..render.camera_pose import plain_array, rigid_transform
from ..render.debug import DebugObject, Marks
from ..render.visualizer import Visualizer
from ..sim.values import require

_RED = (1.0, 0.0, 0.0, 0.5)
_CORNERS = np.array([*itertools.product((0, 1), repeat=3)])
_EDGES = np.array([(a, a | bit) for a in range(8) for bit in (1, 2, 4) if not a & bit]).T


def _rgba(color: Any, count: int | None = None) -> np.ndarray:
    width = np.shape(color)[-1:] if np.shape(color)[-1:] == (3,) else (4,)
    array = plain_array(color, width, "color", () if count is None else (count,))
    if ((array < 0) | (array > 1)).any():
        raise SceneError(f"color must be red, green, blue and opacity, from 0 to 1; got {color!r}.")
    return np.concatenate([array, np.ones_like(array[..., :1])], axis=-1)[..., :4]


def _length(value: Any, what: str) -> float:
    require(number := plain_array(value, (), what), what, sign="positive")
    return float(number)


def _points(value: Any, what: str) -> np.ndarray:
    return plain_array(value, (3,), what, None).reshape(-1, 3)


class SceneDrawing:
    """Each call returns a `DebugObject`. A colour is red, green, blue and perhaps opacity.

    In a batch, a drawing appears in every environment.
    """

    visualizer: Visualizer

    def _draw(self, name: str, marks: list[Marks], pose: np.ndarray | None = None) -> DebugObject:
        drawn = DebugObject(name, marks, pose)
        self.visualizer._drawn += (drawn,)
        return drawn

    def draw_debug_line(
        self, start: Any, end: Any, radius: float = 0.002, color: Any = _RED
    ) -> DebugObject:
        ends = plain_array(start, (3,), "start"), plain_array(end, (3,), "end")
        return self._draw("line", debug.lines(*ends, _length(radius, "radius"), _rgba(color)))

    def draw_debug_arrow(
        self, pos: Any, vec: Any = (0, 0, 1), radius: float = 0.01, color: Any = _RED
    ) -> DebugObject:
        given = plain_array(pos, (3,), "pos"), plain_array(vec, (3,), "vec")
        return self._draw("arrow", debug.arrows(*given, _length(radius, "radius"), _rgba(color)))

    def _frames(self, poses: np.ndarray, length: Any, origin: Any, radius: Any, color: Any) -> Any:
        sizes = zip((length, origin, radius), ("axis_length", "origin_size", "axis_radius"))
        length, origin, radius = (_length(*pair) for pair in sizes)
        rgba = None if color is None else _rgba(color)
        return debug.frames(poses.reshape(-1, 4, 4), length, origin, radius, rgba)

    def draw_debug_frame(
        self,
        T: Any,
        axis_length: float = 1.0,
        origin_size: float = 0.015,
        axis_radius: float = 0.01,
        color: Any = None,
    ) -> DebugObject:
        """The axes of a 4x4 transform: x red, y green and z blue, unless given one `color`."""
        marks = self._frames(np.eye(4), axis_length, origin_size, axis_radius, color)
        return self._draw("frame", marks, rigid_transform(T, "T"))

    def draw_debug_frames(
        self,
        Ts: Any,
        axis_length: float = 1.0,
        origin_size: float = 0.015,
        axis_radius: float = 0.01,
        color: Any = None,
    ) -> DebugObject:
        poses = rigid_transform(Ts, "Ts", None)
        return self._draw(
            "frames", self._frames(poses, axis_length, origin_size, axis_radius, color)
        )

    def draw_debug_mesh(
        self, mesh: Any, pos: Any = None, T: Any = None, color: Any = (0.7, 0.7, 0.7)
    ) -> DebugObject:
        """`mesh` has `vertices` and `faces`, as trimesh's has, or is a pair of them."""
        if pos is not None and T is not None:
            raise SceneError("Give pos or T, but not both.")
        pair = (mesh.vertices, mesh.faces) if hasattr(mesh, "faces") else mesh
        if not isinstance(pair, list | tuple) or len(pair) != 2:
            raise SceneError(f"mesh must be a Trimesh, or vertices and faces; got {type(mesh)}.")
        vertices, faces = _points(pair[0], "vertices"), np.asarray(pair[1])
        if faces.dtype.kind not in "iu" or faces.shape[1:] != (3,) or not len(faces):
            raise SceneError("faces must be rows of three integers.")
        if faces.min() < 0 or faces.max() >= len(vertices):
            raise SceneError(f"faces must count the {len(vertices)} vertices, from 0.")
        pose = np.eye(4) if T is None else rigid_transform(T, "T")
        pose[:3, 3] += 0 if pos is None else plain_array(pos, (3,), "pos")
        return self._draw("mesh", debug.mesh(vertices[faces], _rgba(color)), pose)

    def draw_debug_sphere(self, pos: Any, radius: float = 0.01, color: Any = _RED) -> DebugObject:
        pose = debug.transform_from(plain_array(pos, (3,), "pos"), (1, 0, 0, 0))
        marks = debug.balls(np.zeros(3), _length(radius, "radius"), _rgba(color))
        return self._draw("sphere", marks, pose)

    def draw_debug_spheres(self, poss: Any, radius: float = 0.01, color: Any = _RED) -> DebugObject:
        """With one colour, or one for each."""
        points = _points(poss, "poss")
        marks = debug.balls(points, _length(radius, "radius"), _rgba(color, len(points)))
        return self._draw("spheres", marks)

    def draw_debug_points(self, poss: Any, colors: Any = _RED) -> DebugObject:
        """Specks, a 300th as wide as their cloud."""
        points = _points(poss, "poss")
        radius = np.ptp(points, axis=0).max() / 300 if len(points) else 0
        return self._draw(
            "points", debug.balls(points, radius or 0.004, _rgba(colors, len(points)))
        )

    def draw_debug_box(
        self,
        bounds: Any,
        color: Any = (1.0, 0.0, 0.0, 1.0),
        wireframe: bool = True,
        wireframe_radius: float = 0.0015,
    ) -> DebugObject:
        """`bounds` is the lowest corner and the highest."""
        low, high = plain_array(bounds, (2, 3), "bounds")
        if (low > high).any():
            raise SceneError("bounds must be the lowest corner, and then the highest.")
        radius, corners = (
            _length(wireframe_radius, "wireframe_radius"),
            low + _CORNERS * (high - low),
        )
        if wireframe:
            return self._draw("box", debug.lines(*corners[_EDGES], radius, _rgba(color)))  # type: ignore[call-arg]
        return self._draw("box", debug.box(low, high, _rgba(color)))

    def draw_debug_frustum(self, camera: Camera, color: Any = (1.0, 1.0, 1.0, 0.3)) -> DebugObject:
        """What a camera now sees, out to the point that it looks at."""
        if not isinstance(camera, Camera):
            raise SceneError(f"camera must be what add_camera returned, but got {camera!r}.")
        half = np.array(camera.res) / 2 / camera.f
        reach, around = camera._distance, np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) * half
        if camera.model == "fisheye":
            angle = np.minimum(np.linalg.norm(half), np.pi)
            rim = np.column_stack(
                [around * np.sin(angle) / np.linalg.norm(half), [-np.cos(angle)] * 4]
            )
        else:
            rim = np.column_stack([around, -np.ones(4)])
        starts, ends = np.vstack([0 * rim, rim]), np.vstack([rim, np.roll(rim, 1, axis=0)])
        marks = debug.lines(reach * starts, reach * ends, 0.003 * reach, _rgba(color))
        return self._draw(
            "frustum", marks, np.reshape(camera.transform, (-1, 4, 4))[0].astype(float)
        )

    def draw_debug_trajectory(
        self, poss: Any, radius: float = 0.002, color: Any = (1.0, 0.5, 0.0, 0.8)
    ) -> DebugObject:
        """A line through points."""
        points = _points(poss, "poss")
        marks = debug.lines(points[:-1], points[1:], _length(radius, "radius"), _rgba(color))
        return self._draw("trajectory", marks)

    def draw_debug_path(
        self,
        qposs: Any,
        entity: Any,
        link_idx: int = -1,
        density: float = 0.3,
        frame_scaling: float = 1.0,
    ) -> DebugObject:
        """The way that a link goes as an entity takes some joint positions, as `plan_path` gives.

        Args:
            qposs: (waypoints, qs).
            entity: A rigid or a kinematic one.
            link_idx: Among the entity's links.
            density: The share of the waypoints that get axes.
            frame_scaling: Of those axes, which are otherwise 0.1 m long.
        """
        if not hasattr(entity, "forward_kinematics"):
            raise SceneError(f"entity must be rigid or kinematic, but got {entity!r}.")
        if not 0 <= plain_array(density, (), "density") <= 1:
            raise SceneError(f"density must be from 0 to 1, but got {density!r}.")
        qpos = plain_array(qposs, (entity.n_qs,), "qposs", None).reshape(-1, entity.n_qs)
        batched, scale = bool(entity.scene.n_envs), _length(frame_scaling, "frame_scaling")
        given = {"links_idx_local": [link_idx], "envs_idx": [0] if batched else None}
        found = entity.forward_kinematics(qpos[:, None] if batched else qpos, **given)
        pos, quat = (np.asarray(x, float).reshape(len(qpos), -1) for x in found)
        shown = np.linspace(0, len(pos) - 1, round(density * len(pos))).round().astype(int)
        poses = np.array([debug.transform_from(pos[k], quat[k]) for k in shown]).reshape(-1, 4, 4)
        marks = debug.frames(poses, 0.1 * scale, 0.003 * scale, 0.002 * scale, None)
        line = debug.lines(pos[:-1], pos[1:], 0.002 * scale, _rgba((1.0, 0.5, 0.0)))
        return self._draw("path", marks + line)

    def _require_drawn(self, obj: Any) -> None:
        if not any(obj is own for own in self.visualizer._drawn):
            raise SceneError(f"{obj!r} is not drawn in this scene. It may have been cleared.")

    def update_debug_objects(self, objs: Any, poses: Any) -> None:
        """Give each object a 4x4 pose.

        That places a sphere, frame, mesh or frustum. It moves any other from where it was drawn.
        """
        objs = [objs] if isinstance(objs, DebugObject) else list(objs)
        poses = rigid_transform(poses, "poses", (len(objs),))
        for obj in objs:
            self._require_drawn(obj)
        for obj, pose in zip(objs, np.broadcast_to(poses, (len(objs), 4, 4))):
            obj.pose = pose
        self.visualizer._drawn = (*self.visualizer._drawn,)

    def clear_debug_object(self, obj: DebugObject) -> None:
        self._require_drawn(obj)
        self.visualizer._drawn = tuple(own for own in self.visualizer._drawn if own is not obj)

    def clear_debug_objects(self) -> None:
        self.visualizer._drawn = ()
