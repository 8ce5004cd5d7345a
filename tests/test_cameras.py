"""What cameras measure, against closed forms and trimesh, and how they are placed."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import jaxsim as js

from .helpers import MODELS, built, central_difference, domain, long, run

VIEW = {"res": (44, 30), "pos": (1.5, -2.0, 1.2), "lookat": (0.0, 0.1, 0.3), "fov": 35}
CENTRE, RADIUS = np.array([-0.4, -0.1, 0.35]), 0.3
MIDDLE, SIDES, TURN = np.array([0.4, 0.3, 0.4]), np.array([0.5, 0.3, 0.4]), (20, -15, 40)
MEASURED = {"rgb": False, "depth": True, "segmentation": True, "normal": True}


def still_life(n_envs=0, **options):
    ball = js.morphs.Sphere(radius=RADIUS, pos=CENTRE)
    box = js.morphs.Box(size=SIDES, pos=MIDDLE, euler=TURN)
    return built((js.morphs.Plane(),), (ball,), (box,), n_envs=n_envs, **options)


def rays(camera, pos=VIEW["pos"], lookat=VIEW["lookat"]):
    """The origin, and for each pixel a direction along which distance is depth."""
    ahead = np.subtract(lookat, pos) / np.linalg.norm(np.subtract(lookat, pos))
    right = np.cross(ahead, (0, 0, 1)) / np.linalg.norm(ahead[:2])
    (width, height), half = camera.res, np.radians(camera.fov) / 2
    x, y = np.meshgrid(np.arange(width) + 0.5 - width / 2, np.arange(height) + 0.5 - height / 2)
    aside = (x[..., None] * right + y[..., None] * np.cross(ahead, right)) / (height / 2)
    if camera.model != "fisheye":
        return np.array(pos), ahead + aside * np.tan(half)
    size = np.linalg.norm(aside, axis=-1, keepdims=True)
    return np.array(pos), ahead * np.cos(size * half) + aside / size * np.sin(size * half)


def closed_form(origin, ways, far):
    """The depth, the normal and the entity of each pixel."""
    with np.errstate(invalid="ignore"):
        a, b = (ways**2).sum(-1), ways @ (origin - CENTRE)
        ball = (-b - np.sqrt(b**2 - a * (((origin - CENTRE) ** 2).sum() - RADIUS**2))) / a
    axes = Rotation.from_euler("xyz", TURN, degrees=True).as_matrix()
    start, along = (origin - MIDDLE) @ axes, ways @ axes
    enter, leave = ((s * np.sign(along) * SIDES / 2 - start) / along for s in (-1, 1))
    box = np.where(enter.max(-1) < leave.min(-1), enter.max(-1), np.inf)
    depths = np.stack([-origin[2] / ways[..., 2], ball, box, np.full_like(box, far)])
    depths = np.where(depths > 0, depths, np.inf)
    face = -np.sign(along) * (enter == enter.max(-1, keepdims=True))
    round_ = (origin + ways * np.nan_to_num(ball)[..., None] - CENTRE) / RADIUS
    normals = [0 * ways + (0, 0, 1), round_, face @ axes.T, 0 * ways]
    return depths.min(0), np.choose(depths.argmin(0)[..., None], normals), depths.argmin(0)


@pytest.mark.parametrize("lens", [{}, long({"model": "fisheye", "fov": 80})], ids=str)
def test_depth_and_normals_of_a_sphere_and_a_box(lens, precision, record_property):
    scene, *_ = still_life()
    camera = scene.add_camera(**VIEW | lens, far=20)
    _, depth, segments, normal = camera.render(**MEASURED)
    true_depth, true_normal, entity = closed_form(*rays(camera), 20)
    assert depth.dtype == normal.dtype == precision and min(np.bincount(entity.ravel())[:3]) > 15
    errors = np.abs(depth - true_depth).max(), np.abs(normal - true_normal).max()
    record_property("depth error", errors[0])
    record_property("normal error", errors[1])
    assert max(errors) < (1e-4 if precision == "float32" else 1e-10)
    assert scene.segmentation_idx_dict == {0: -1, 1: (0, 0), 2: (1, 0), 3: (2, 0)}
    np.testing.assert_array_equal(segments, (entity + 1) % 4)


def test_intrinsics_and_point_clouds_agree_with_the_picture():
    scene, *_ = still_life()
    camera = scene.add_camera(**VIEW)
    points, mask = map(np.asarray, camera.render_pointcloud())
    origin, ways = rays(camera)
    depth, _, entity = closed_form(origin, ways, 100)
    np.testing.assert_array_equal(mask, entity < 3)
    np.testing.assert_allclose(points, origin + ways * depth[..., None], atol=2e-3)
    seen = (points @ camera.extrinsics[:3, :3].T + camera.extrinsics[:3, 3]) @ camera.intrinsics.T
    np.testing.assert_allclose(seen[7, 11, :2] / seen[7, 11, 2], (11.5, 7.5), atol=1e-3)
    own = camera.render_pointcloud(world_frame=False)[0]
    np.testing.assert_allclose(-own[..., 2], depth, rtol=1e-4)


@pytest.mark.validate
def test_every_round_shape_is_its_own_mesh():
    """Enough of them that they are searched by a tree."""
    random, shapes = np.random.default_rng(0), []
    for k, pos in enumerate(np.mgrid[-1:1.1:0.4, -1:1.1:0.4, 0.3:0.4].reshape(3, -1).T):
        place = {"pos": pos, "euler": random.uniform(-90, 90, 3), "fixed": True}
        morph, mesh = [
            (js.morphs.Capsule(radius=0.08, height=0.16, **place), "capsule"),
            (js.morphs.Cylinder(radius=0.08, height=0.16, **place), "cylinder"),
            (js.morphs.Ellipsoid(size=(0.3, 0.2, 0.1), **place), "ellipsoid"),
        ][k % 3]
        shapes.append((morph, mesh))
    scene, *entities = built(
        *((morph,) for morph, _ in shapes), vis={"segmentation_level": "entity"}
    )
    camera = scene.add_camera(**VIEW | {"res": (120, 90)})
    points, segments = camera.render_pointcloud()[0], camera.render(**MEASURED).segmentation
    assert len(np.unique(segments)) > 28
    for number, index in scene.segmentation_idx_dict.items():
        if number and (segments == number).any():
            turn = Rotation.from_quat(entities[index].get_quat(), scalar_first=True)
            x, y, z = (
                turn.inv().apply(np.array(points[segments == number] - entities[index].get_pos())).T
            )
            off = {
                "capsule": np.hypot(np.hypot(x, y), z - z.clip(-0.08, 0.08)) - 0.08,
                "cylinder": np.maximum(np.hypot(x, y), np.abs(z)) - 0.08,
                "ellipsoid": 0.05 * (np.hypot(np.hypot(x / 0.15, y / 0.1), z / 0.05) - 1),
            }[shapes[index][1]]
            assert np.abs(off).max() < 1e-5


def nearest_triangle(origin, ways, corners):
    """By trying them all."""
    edges = corners[:, 1:] - corners[:, :1]
    found = []
    for way in ways.reshape(-1, 3):
        system = np.concatenate([edges, np.broadcast_to(-way, (len(edges), 1, 3))], axis=1)
        u, v, t = np.linalg.solve(system.swapaxes(1, 2), (origin - corners[:, 0])[..., None]).T[0]
        found.append(t[(u >= 0) & (v >= 0) & (u + v <= 1) & (t > 0)].min(initial=100))
    return np.reshape(found, ways.shape[:2])


@pytest.mark.parametrize("count", [long(1), long(17), 700])
def test_a_tree_finds_what_trying_every_triangle_does(count, tmp_path):
    random = np.random.default_rng(count + 1)
    size = 0.6 / count ** (1 / 3)
    corners = random.normal(0, 0.2, (count, 1, 3)) + random.normal(0, size, (count, 3, 3))
    soup = trimesh.Trimesh(corners.reshape(-1, 3), np.arange(3 * count).reshape(-1, 3))
    soup.export(tmp_path / "soup.obj")
    places = [((0, 0, 0.3), (0, 0, 0), 1.0), ((0.2, 0.3, 0.4), (30, 50, 0), 0.7)]
    scene, *_ = built(
        *(
            (
                js.morphs.Mesh(
                    file=tmp_path / "soup.obj", pos=p, euler=e, scale=s, fixed=True, collision=False
                ),
            )
            for p, e, s in places
        )
    )
    camera = scene.add_camera(**VIEW)
    flat = corners.reshape(-1, 3)
    world = [Rotation.from_euler("xyz", e, degrees=True).apply(flat * s) + p for p, e, s in places]
    truth = nearest_triangle(*rays(camera), np.reshape(world, (-1, 3, 3)))
    assert (truth < 100).sum() > 10
    np.testing.assert_allclose(camera.render(False, True).depth, truth, atol=1e-4)


@pytest.mark.validate
def test_depth_is_differentiable_by_poses_and_sizes(float64, tmp_path):
    trimesh.creation.icosphere(1, 0.2).export(tmp_path / "gem.obj")
    scene, _, ball, box = still_life()
    gem = scene.add_entity(js.morphs.Mesh(file=tmp_path / "gem.obj", pos=(0.3, -0.4, 0.3)))
    model, state = scene.rebuild()
    camera = scene.add_camera(**VIEW)
    base, random = camera.transform, np.random.default_rng(0)
    weights = random.uniform(size=(30, 44)) * (camera.render(False, True).depth < 5)

    @jax.jit
    def loss(x):
        moved = state
        for entity, own in zip((ball, box, gem), x[:21].reshape(3, 7)):
            moved = entity.set_qpos(entity.get_qpos(state=state) + own, state=moved, model=model)
        geoms = model.rigid.geoms
        grown = model.replace(
            rigid=model.rigid.replace(geoms=geoms.replace(size=geoms.size * (1 + x[21])))
        )
        images = camera.render(
            **MEASURED, state=moved, model=grown, transform=base.at[:3, 3].add(x[22:])
        )
        return jnp.sum(weights * (images.depth + images.normal[..., 0]))

    gradient = jax.jit(jax.grad(loss))(jnp.zeros(25))
    truth = [central_difference(loss, jnp.zeros(25), way, 1e-7) for way in np.eye(25)]
    assert np.abs(gradient)[[0, 8, 11, 15, 18, 21, 23]].min() > 0.1
    np.testing.assert_allclose(gradient, truth, rtol=1e-4, atol=1e-4)


@pytest.mark.validate
def test_batches_stacks_and_vmap_give_the_same_pictures():
    scene, _, ball, _ = still_life(n_envs=4)
    ball.set_pos(CENTRE + np.outer(np.arange(4), (0.1, 0, 0.1)))
    camera, one = scene.add_camera(**VIEW), scene.add_camera(**VIEW, env_idx=2)
    state, depth = scene.get_state(), camera.render(False, True).depth
    assert depth.shape == (4, 30, 44) and np.abs(depth[0] - depth[1]).max() > 0.1
    pure = jax.jit(jax.vmap(lambda state: camera.render(False, True, state=state).depth))
    stack = jax.tree.map(lambda x: jnp.stack([x, x[::-1]]), state)
    for ours, theirs in (
        (pure(state), depth),
        (one.render(False, True).depth, depth[2]),
        (camera.render(False, True, envs_idx=[3, 1]).depth, depth[np.array([3, 1])]),
        (camera.render(False, True, state=stack).depth[1], depth[::-1]),
        (scene.render_all_cameras(False, True).depth[1], depth[2]),
    ):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5)
    camera.set_pose(pos=[(0, 0, 3)], lookat=(0, 0.01, 0), envs_idx=[1])
    moved = camera.render(False, True).depth
    assert np.array_equal(moved[0], depth[0]) and moved[1].max() < 3.1


def test_a_picture_is_kept_until_something_changes():
    scene, _, ball, _ = still_life()
    camera = scene.add_camera(**VIEW)
    first = camera.render(**MEASURED)
    assert camera.render(**MEASURED).depth is first.depth
    assert camera.render(**MEASURED, force_render=True).depth is not first.depth
    ball.set_pos((5, 5, 0.5))
    assert (first.segmentation == 2).any() and not (
        camera.render(**MEASURED).segmentation == 2
    ).any()


def test_a_camera_that_looks_along_up_has_y_up():
    scene, *_ = still_life()
    camera = scene.add_camera(**VIEW | {"pos": (3, 3, 2), "lookat": (3, 3, 0)})
    np.testing.assert_allclose(camera.transform[:3, :3], np.eye(3), atol=1e-6)
    np.testing.assert_allclose(camera.render(**MEASURED).depth, 2, atol=1e-5)
    camera.set_pose(pos=(0, -2, 1), lookat=(0, 0, 1), up=(0, 1, 0))
    np.testing.assert_allclose(camera.up, (0, 0, 1), atol=1e-6)


def test_riding_and_following():
    scene, _, ball, box = still_life()
    camera, offset = scene.add_camera(**VIEW), np.eye(4)
    offset[:3, 3] = (0.1, 0.2, 0.5)
    camera.attach(box.base_link, offset)
    box.set_pos((1, 2, 3))
    turn = Rotation.from_euler("xyz", TURN, degrees=True)
    np.testing.assert_allclose(camera.pos, np.add(turn.apply(offset[:3, 3]), (1, 2, 3)), atol=1e-5)
    np.testing.assert_allclose(camera.transform[:3, :3], turn.as_matrix(), atol=1e-5)
    with pytest.raises(js.SceneError, match="detach"):
        camera.set_pose(pos=(0, 0, 1))
    held = camera.transform
    camera.detach()
    box.set_pos((0, 0, 3))
    np.testing.assert_allclose(camera.transform, held, atol=1e-5)
    camera.set_pose(pos=(1, 0, 2), up=(0, 0, 1))
    camera.follow_entity(ball, fixed_axis=(None, None, 2))
    ball.set_pos(CENTRE + 1)
    np.testing.assert_allclose(camera.pos, (2, 1, 2), atol=1e-5)
    ahead = CENTRE + 1 - (2, 1, 2)
    np.testing.assert_allclose(-camera.transform[:3, 2], ahead / np.linalg.norm(ahead), atol=1e-5)


@pytest.mark.validate
def test_smoothing_lags_by_its_share(tmp_path):
    scene, ball = built((js.morphs.Sphere(radius=0.1),), sim={"gravity": (0, 0, 0)})
    camera = scene.add_camera(pos=(0, -1, 0))
    camera.follow_entity(ball, smoothing=0.8)
    ball.set_dofs_velocity((1, 0, 0, 0, 0, 0))
    with scene.start_recording(js.recorders.TrajectoryFile(tmp_path / "run.mcap", hz=20)):
        run(scene, 80)
        with pytest.warns(js.JaxsimWarning, match="before start_recording"):
            scene.add_camera()
    assert ball.get_pos()[0] - camera.pos[0] == pytest.approx(4 * scene.dt, rel=1e-3)
    with js.Scene.load_trajectory(tmp_path / "run.mcap") as trajectory:
        trajectory.play()
        np.testing.assert_allclose(trajectory.scene.cameras[0].pos, camera.pos, atol=1e-5)


def test_following_before_the_build_keeps_the_place_that_was_given():
    scene = js.Scene()
    robot = scene.add_entity(js.morphs.MJCF(file=MODELS / "hopper.xml", euler=(0, 20, 0)))
    camera = scene.add_camera(**VIEW)
    camera.follow_entity(robot)
    scene.build()
    np.testing.assert_allclose(camera.pos, VIEW["pos"], atol=1e-5)


@pytest.mark.validate
@pytest.mark.parametrize(("level", "count"), [("entity", 1), ("link", 3), ("geom", 3)])
def test_levels_of_segmentation(level, count):
    scene, robot = built(
        (js.morphs.MJCF(file=MODELS / "hopper.xml"),), vis={"segmentation_level": level}
    )
    camera = scene.add_camera(**VIEW | {"res": (96, 96), "lookat": robot.get_pos(), "fov": 60})
    numbers = np.asarray(camera.render(**MEASURED).segmentation)
    meanings = [scene.segmentation_idx_dict[k] for k in np.unique(numbers) if k]
    assert len(meanings) >= count
    assert {np.size(m) for m in meanings} == {1 + ("entity", "link", "geom").index(level)}
    colors = np.asarray(camera.render(**MEASURED, colorize_seg=True).segmentation)
    pairs = np.unique(np.dstack([numbers, colors]).reshape(-1, 4), axis=0)
    assert len(pairs) == len(np.unique(numbers)) == len(np.unique(pairs[:, 1:], axis=0))


BLOCK = {"size": (0.2, 0.2, 0.2), "pos": (0, 0, 0.3)}
SOFT = {
    "mpm": (js.morphs.Box(**BLOCK), js.materials.MPM.Elastic()),
    "sph": (js.morphs.Box(**BLOCK), js.materials.SPH.Liquid()),
    "fem": (js.morphs.Box(**BLOCK, resolution=2), js.materials.FEM.Elastic()),
    "pbd": (js.morphs.Box(**BLOCK, resolution=2), js.materials.PBD.Elastic()),
    "cloth": (
        js.morphs.Sheet(size=(0.2, 0.2), resolution=4, pos=(0, 0, 0.4)),
        js.materials.PBD.Cloth(),
    ),
    "tool": (js.morphs.Box(**BLOCK), js.materials.Tool()),
    "ghost": (js.morphs.Box(**BLOCK), js.materials.Kinematic()),
}


@pytest.mark.validate
@pytest.mark.parametrize(
    ("kind", "mode", "tolerance"),
    [
        *((kind, None, 1e-5) for kind in ("fem", "pbd", "cloth", "tool", "ghost")),
        *((kind, mode, 0.012) for kind in ("mpm", "sph") for mode in ("particle", "recon")),
    ],
)
def test_each_solver_is_seen_where_it_is(kind, mode, tolerance):
    scene = js.Scene(
        mpm_options=js.options.MPMOptions(**domain((-0.3, -0.3, 0), (0.3, 0.3, 0.6), 32))
    )
    scene.add_entity(*SOFT[kind], vis_mode=mode)
    scene.build()
    camera = scene.add_camera(res=(40, 40), pos=(0, 0, 10.4), lookat=(0, 0, 0), fov=2.29)
    depth = np.asarray(camera.render(False, True).depth)  # 0.01 m to a pixel
    assert np.median(depth[12:28, 12:28]) == pytest.approx(10, abs=tolerance)
    assert (depth < 11).sum() == pytest.approx(400, rel=0.25 if mode else 0.01)


@pytest.mark.validate
def test_collision_shapes_are_seen_in_their_mode(write):
    text = """<mujoco><worldbody><body><geom size="0.1"/>
        <geom size="0.3" contype="0" conaffinity="0"/></body></worldbody></mujoco>"""
    for mode, radius in (("visual", 0.3), ("collision", 0.1)):
        scene = js.Scene()
        scene.add_entity(js.morphs.MJCF(file=write(text)), vis_mode=mode)
        scene.build()
        camera = scene.add_camera(res=(3, 3), pos=(2, 0, 0), lookat=(0, 0, 0))
        assert camera.render(False, True).depth[1, 1] == pytest.approx(2 - radius, abs=1e-5)


def test_cameras_and_lights_are_saved_and_copied(tmp_path):
    scene, _, ball, box = still_life()
    scene.add_camera(**VIEW).follow_entity(ball, fix_orientation=True)
    scene.add_camera(**VIEW).attach(box.base_link)
    scene.add_light(pos=(0, 0, 2), color=(1, 0.5, 0))
    scene.add_mesh_light(js.morphs.Box(size=(1, 1, 0.1), pos=(0, 0, 9)), intensity=3)
    ball.set_pos((0, 0, 1))
    scene.save_checkpoint(tmp_path / "scene.jsim")
    for copy in (
        js.Scene.load_checkpoint(tmp_path / "scene.jsim"),
        pickle.loads(pickle.dumps(scene)),
    ):
        assert [c.desc for c in copy.cameras] == [c.desc for c in scene.cameras]
        np.testing.assert_array_equal(copy.cameras[0].transform, scene.cameras[0].transform)
        assert js.states_equal(*(s.visualizer._studio(False).lights for s in (copy, scene)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "ortho"}, "pinhole"),
        ({"res": (0, 5)}, "res"),
        ({"fov": 190}, "fisheye"),
        ({"aperture": 2}, "thinlens"),
        ({"near": 3, "far": 2}, "near must be less"),
        ({"pos": (0, 0, 1), "lookat": (0, 0, 1)}, "same point"),
        ({"up": (0, 0, 0)}, "up"),
        ({"pos": (0, np.nan, 0)}, "pos"),
    ],
)
def test_bad_cameras_are_refused(arguments, message):
    with pytest.raises(js.SceneError, match=message):
        js.Scene().add_camera(**arguments)


def test_bad_calls_are_refused():
    scene, _, ball, _ = still_life()
    with pytest.raises(js.SceneError, match="add_camera"):
        scene.render_all_cameras()
    with pytest.warns(js.JaxsimWarning, match="show_viewer"):
        camera = scene.add_camera(GUI=True)
    for call, message in (
        (lambda: camera.render(rgb=False), "at least one"),
        (lambda: camera.render(colorize_seg=True), "segmentation=True"),
        (lambda: camera.render(envs_idx=[0]), "batch"),
        (lambda: camera.render(transform=2 * np.eye(4)), "no scale"),
        (lambda: camera.attach(ball), "takes a link"),
        (lambda: camera.follow_entity(ball, smoothing=1), "below 1"),
        (lambda: camera.set_pose(pos=camera.desc.settings.lookat), "apart"),
        (lambda: scene.add_light(dir=(0, 0, -1)), "pos="),
        (lambda: scene.add_mesh_light(js.morphs.Plane()), "Box"),
        (lambda: js.surfaces.Default(texture="missing.png"), "image"),
        (lambda: js.Scene().add_entity(js.morphs.Sphere(radius=1), vis_mode="recon"), "vis_mode"),
        (lambda: js.Scene().add_camera().render(), "build"),
    ):
        with pytest.raises(js.SceneError, match=message):
            call()
