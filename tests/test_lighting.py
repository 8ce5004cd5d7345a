"""Colours against the laws of light, and what is drawn only for the eye."""

import numpy as np
import pytest
import trimesh

import jaxsim as js

from .helpers import MODELS, long, run

FLOOR = (js.morphs.Plane(), None, js.surfaces.Rough(color=(1, 1, 1)))
ABOVE = {"res": (41, 41), "pos": (0, 0, 50), "lookat": (0, 0, 0), "fov": np.degrees(0.082)}
X, Y = np.meshgrid(np.linspace(-2, 2, 41), np.linspace(2, -2, 41))  # of the floor in each pixel
TRACER = js.renderers.RayTracer()
SHEEN = 0.01  # what a rough surface adds by its highlight


def stage(*members, renderer=None, ambient=0.0, sky=(0, 0, 0), **vis):
    vis = js.options.VisOptions(ambient_light=(ambient,) * 3, background_color=sky, **vis)
    scene = js.Scene(vis_options=vis, renderer=renderer)
    for member in members:
        scene.add_entity(*member)
    scene.build()
    return scene


def light_in(scene, antialiasing=False, **camera):
    """The picture as amounts of light."""
    image = scene.add_camera(**ABOVE | camera).render(antialiasing=antialiasing).rgb
    assert image.dtype == np.uint8
    share = np.asarray(image) / 255
    return np.where(share > 0.04045, ((share + 0.055) / 1.055) ** 2.4, share / 12.92)


def ball(pos, surface=None, radius=0.5):
    return js.morphs.Sphere(radius=radius, pos=pos, fixed=True), None, surface


def test_a_point_light_falls_off_and_a_spot_keeps_to_its_cone():
    scene = stage(FLOOR)
    scene.add_light(pos=(0, 0, 1), color=(1, 0, 0), attenuation=0.5)
    scene.add_light(pos=(0, 0, 1), dir=(0, 0, -1), color=(0, 1, 0), cutoff=45, intensity=0.5)
    red, green, blue = np.moveaxis(light_in(scene), -1, 0)
    square, radius = 1 + X**2 + Y**2, np.hypot(X, Y)
    np.testing.assert_allclose(red, square**-0.5 / (1 + 0.5 * square), atol=2 * SHEEN)
    np.testing.assert_allclose(green[radius < 0.8], 0.5 * square[radius < 0.8] ** -0.5, atol=SHEEN)
    assert not green[radius > 1.01].any() and not blue.any()


@pytest.mark.validate
@pytest.mark.parametrize("off", [None, "light", "scene"])
def test_a_shadow_is_where_geometry_puts_it(off):
    scene = stage(FLOOR, ball((-1, 0, 2)), shadow=off != "scene")
    scene.add_light(dir=(1, 0, -1), directional=True, castshadow=off != "light")
    lit, ellipse = light_in(scene)[..., 0], np.hypot((X - 1) / 2**0.5, Y) / 0.5
    np.testing.assert_allclose(lit[ellipse < 0.98], 0.5**0.5 * bool(off), atol=2 * SHEEN)
    np.testing.assert_allclose(lit[(ellipse > 1.02) & (X > 0)], 0.5**0.5, atol=2 * SHEEN)


@pytest.mark.validate
@pytest.mark.parametrize("renderer", [None, TRACER], ids=["fast", "traced"])
def test_a_mesh_light_gives_what_its_size_and_its_sides_say(renderer, tmp_path):
    corners = [(-0.1, -0.1, 0), (0.1, -0.1, 0), (0.1, 0.1, 0), (-0.1, 0.1, 0)]
    trimesh.Trimesh(corners, [(0, 1, 2), (0, 2, 3)]).export(tmp_path / "up.obj")

    def below(**options):
        scene = stage(FLOOR, renderer=renderer)
        panel = js.morphs.Mesh(file=tmp_path / "up.obj", pos=(0, 0, 1))
        scene.add_mesh_light(panel, intensity=40, **options)
        return light_in(scene, denoise=False)[20, 23:, 0]

    truth = 40 * 0.04 / np.pi / (1 + X[20, 23:] ** 2) ** 2
    assert not below().any()
    np.testing.assert_allclose(below(revert_dir=True), truth, atol=0.025)
    np.testing.assert_allclose(below(double_sided=True), truth, atol=0.025)
    narrow = below(revert_dir=True, cutoff=60)
    assert narrow[0] > 0.3 and not narrow[X[20, 23:] > 0.75].any()


@pytest.mark.validate
def test_a_traced_shadow_is_soft_and_the_denoiser_smooths_it():
    scene = stage(FLOOR, ball((-1, 0, 2)), renderer=TRACER)
    scene.add_light(dir=(1, 0, -1), directional=True, radius=0.12)
    true, noisy, smooth = (
        light_in(scene, spp=spp, denoise=denoise)[:, 22:, 0]
        for spp, denoise in ((256, False), (8, False), (8, True))
    )
    assert ((true > 0.15) & (true < 0.55)).sum() > 50 and true.min() < 0.05
    assert np.std(smooth - true) < 0.7 * np.std(noisy - true)


@pytest.mark.validate
def test_a_white_ball_vanishes_in_even_light():
    """The furnace test: a path tracer must neither lose light nor make it."""
    grey = 1.055 * 0.5 ** (1 / 2.4) - 0.055
    finishes = js.surfaces.Rough(color=(1, 1, 1)), js.surfaces.Glass(color=(1, 1, 1))
    balls = [ball((x, 0, 0), finish, 0.9) for x, finish in zip((-1, 1), finishes)]
    scene = stage(*balls, renderer=TRACER, ambient=0.5, sky=(grey,) * 3)
    scene.add_light(pos=(0, 0, 9), intensity=0)
    seen = light_in(scene, spp=64)
    for x in (-1, 1):
        assert seen[np.hypot(X - x, Y) < 0.8].mean() == pytest.approx(0.5, abs=0.02)


@pytest.mark.validate
def test_textures_mirrors_and_lenses():
    halves = np.zeros((16, 16, 3))
    halves[:, :8, 0] = halves[:, 8:, 1] = 0.7
    screen = js.morphs.Box(size=(4.2, 4.2, 0.1), pos=(0, 0, -3), fixed=True)
    screen = screen, None, js.surfaces.Emission(texture=halves)

    def color_at(x, *members):
        scene = stage(screen, *members)
        scene.add_light(pos=(0, 0, 9), intensity=0)
        return light_in(scene)[20, 20 + round(10 * x)]

    assert color_at(-0.3).argmax() == 0 and color_at(0.3) == pytest.approx((0, 0.448, 0), abs=0.01)
    assert color_at(0.3, ball((0, 0, 0), js.surfaces.Glass(), 1)).argmax() == 0  # it inverts
    veil = ball((0, 0, 0), js.surfaces.Rough(opacity=0.5), 1)
    assert color_at(0.3, veil)[1] == pytest.approx(0.448 / 4, abs=0.01)
    tilted = js.morphs.Box(size=(1, 1, 0.01), euler=(0, 45, 0), fixed=True)
    mirror = tilted, None, js.surfaces.Metal(color=(1, 1, 1), roughness=0)
    lamp = ball((2, 0, 0), js.surfaces.Emission(emissive=(0, 0, 0.6)))
    assert color_at(0, mirror, lamp) == pytest.approx((0, 0, 0.6), abs=0.02)


@pytest.mark.validate
@pytest.mark.parametrize("renderer", [None, TRACER], ids=["fast", "traced"])
def test_a_thin_lens_blurs_by_its_circle_of_confusion(renderer):
    wall = js.morphs.Box(size=(1, 1, 0.001), pos=(0.5, 0, 0), fixed=True)
    scene = stage((wall, None, js.surfaces.Emission(emissive=(0.7,) * 3)), renderer=renderer)
    lens = {"model": "thinlens", "pos": (0, 0, 2), "fov": 5, "aperture": 4, "denoise": False}

    def spread(**focus):
        rise = np.diff(light_in(scene, **lens, **focus, spp=64)[..., 0].mean(axis=0))
        return np.sqrt(np.sum(rise * (np.arange(40) - 19.5) ** 2) / rise.sum())

    radius = 0.012 / np.tan(np.radians(2.5)) / 8  # of the aperture, and so of the blur on the wall
    pixel = 4 * np.tan(np.radians(2.5)) / 41
    assert spread() < 0.6 and spread(focus_dist=1) == pytest.approx(radius / pixel / 2, rel=0.05)


@pytest.mark.validate
def test_antialiasing_softens_only_edges():
    scene = stage(ball((0, 0, 0), js.surfaces.Emission(emissive=(0.7,) * 3), 1.52))
    hard, soft = light_in(scene), light_in(scene, antialiasing=True)
    assert len(np.unique(hard)) == 2 and len(np.unique(soft)) == 5
    assert np.array_equal(*(x[np.abs(np.hypot(X, Y) - 1.52) > 0.08] for x in (hard, soft)))


@pytest.mark.validate
def test_smoke_dims_by_beers_law():
    cloud = js.morphs.Box(size=(0.5, 0.5, 0.5), pos=(0, 0, 0.5)), js.materials.SF.Smoke()
    scene = stage((*cloud, js.surfaces.Default(color=(0, 0, 0))), sky=(0.8,) * 3, smoke_opacity=2)
    seen = light_in(scene)[..., 0]
    assert seen[20, 20] / seen[0, 0] == pytest.approx(np.exp(-1), rel=0.03)


@pytest.mark.validate
@pytest.mark.parametrize("scale", [None, 0.002])
def test_contact_forces_are_drawn(scale):
    scene = js.Scene(vis_options=js.options.VisOptions(contact_force_scale=scale))
    scene.add_entity(*FLOOR)
    glass = js.surfaces.Default(opacity=0)
    scene.add_entity(
        js.morphs.Sphere(radius=0.1, pos=(0, 0, 0.1)), None, glass, visualize_contact=True
    )
    scene.build()
    run(scene, 20)
    camera = scene.add_camera(res=(21, 100), pos=(10, 0, 0.1), lookat=(0, 0, 0.1), fov=1.146)
    red, green, _ = np.asarray(camera.render().rgb, int)[:, 10].T  # 2 mm to a pixel
    length = scale * 9.81 * scene.entities[1].get_mass() if scale else 0.15
    assert (red > green + 50).sum() == pytest.approx(length / 0.002, abs=4)


def at(x, y):
    return np.array([[1, 0, 0, x], [0, 1, 0, y], [0, 0, 1, 0], [0, 0, 0, 1.0]])


RED = (1, 0, 0, 1)
DRAWINGS = {  # each covers the point (1, 1)
    "line": lambda s: s.draw_debug_line((0, 0, 0), (2, 2, 0), 0.1, RED),
    "arrow": lambda s: s.draw_debug_arrow((1, 0, 0), (0, 1.4, 0), 0.1, RED),
    "frame": lambda s: s.draw_debug_frame(at(0.5, 1), axis_radius=0.05),
    "frames": lambda s: s.draw_debug_frames([at(0, -1), at(0.5, 1)], axis_radius=0.05),
    "mesh": lambda s: s.draw_debug_mesh(trimesh.creation.box(), pos=(1, 1, 0), color=RED),
    "sphere": lambda s: s.draw_debug_sphere((1, 1, 0), 0.2, RED),
    "spheres": lambda s: s.draw_debug_spheres([(0, 0, 0), (1, 1, 0)], 0.2, [(0, 1, 0, 1), RED]),
    "box": lambda s: s.draw_debug_box([(0, 0, -1), (1, 1.5, 0)], wireframe_radius=0.05),
    "solid": lambda s: s.draw_debug_box([(0, 0, -1), (1.5, 1.5, 0)], wireframe=False),
    "points": lambda s: s.draw_debug_points([(1, 1, 0), (30, 0, 0)], RED),
    "trajectory": lambda s: s.draw_debug_trajectory([(0, 0, 0), (0, 1, 0), (2, 1, 0)], 0.1, RED),
    "frustum": lambda s: s.draw_debug_frustum(s.add_camera(pos=(1, 1, 0), lookat=(1, 21, 0)), RED),
}


@pytest.mark.parametrize("name", [long(name) for name in DRAWINGS])
def test_a_drawing_shows_in_debug_cameras_moves_and_goes(name):
    scene = stage(ball((0, 0, 99)), ambient=0.3)
    drawn = DRAWINGS[name](scene)
    red, green, _ = light_in(scene, debug=True)[10, 30]
    assert red > 0.3 > green and not light_in(scene).any()
    scene.update_debug_objects([drawn], [at(-2, 0) @ drawn.pose])
    assert light_in(scene, debug=True)[10, 10, 0] > 0.3
    scene.clear_debug_object(drawn)
    assert not light_in(scene, debug=True).any()


def test_a_path_goes_through_forward_kinematics():
    scene = stage((js.morphs.MJCF(file=MODELS / "cartpole.xml"),))
    robot, before = scene.entities[0], scene.get_state()
    qposs = np.linspace((-1, 0), (1, 1), 5)
    line = scene.draw_debug_path(qposs, robot).placed()[-1]
    assert scene.get_state() is before
    places = np.array([(robot.set_qpos(q), robot.get_links_pos()[-1])[1] for q in qposs])
    np.testing.assert_allclose(line.pos, (places[1:] + places[:-1]) / 2, atol=1e-5)


def test_bad_drawings_are_refused():
    scene = js.Scene()
    gone = scene.draw_debug_sphere((0, 0, 0))
    scene.clear_debug_objects()
    for call, message in (
        (lambda: scene.clear_debug_object(gone), "not drawn"),
        (lambda: scene.draw_debug_line((0, 0), (1, 1, 1)), "shape"),
        (lambda: scene.draw_debug_sphere((0, 0, np.inf)), "finite"),
        (lambda: scene.draw_debug_sphere((0, 0, 0), -1), "positive"),
        (lambda: scene.draw_debug_arrow((0, 0, 0), color=(255, 0, 0)), "from 0 to 1"),
        (lambda: scene.draw_debug_box([(1, 1, 1), (0, 0, 0)]), "lowest"),
        (lambda: scene.draw_debug_mesh((np.eye(3), [(0, 1, 3)])), "3 vertices"),
    ):
        with pytest.raises(js.SceneError, match=message):
            call()


@pytest.mark.validate
@pytest.mark.parametrize("solver", ["pbd", "fem"])
def test_a_texture_lies_on_a_skin_as_on_a_rigid_box(solver):
    quarters = np.array([[(1, 0, 0), (0, 1, 0)], [(0, 0, 1), (1, 1, 0)]], float)
    surface = js.surfaces.Emission(texture=quarters.repeat(16, 0).repeat(16, 1))
    box = js.morphs.Box(size=(3, 2, 0.2), euler=(0, 0, 30))
    soft = (box.replace(resolution=3), js.materials.FEM.Elastic())
    if solver == "pbd":
        soft = js.morphs.Sheet(size=(3, 2), resolution=3, euler=box.euler), js.materials.PBD.Cloth()
    ours, rigid = (light_in(stage((*own, surface))) for own in (soft, (box, None)))
    assert np.abs(ours - rigid).mean() < 0.01 < 0.1 < rigid.mean()
    with pytest.warns(js.JaxsimWarning, match="no skin"):
        js.Scene().add_entity(js.morphs.Line(), js.materials.PBD.Rope(), surface)


@pytest.mark.validate
def test_the_options_of_what_is_drawn():
    def area(*members, **vis):
        return int(light_in(stage(*members, **vis), debug=True, res=(161, 161)).any(axis=2).sum())

    small = ball((0, 0, 0), js.surfaces.Emission(), 0.05)
    plain = area(small)
    for frame in ("world", "link"):
        short, long_ = (
            area(small, **{f"show_{frame}_frame": True, f"{frame}_frame_size": x}) for x in (1, 2)
        )
        assert plain < short < long_ / 2
    sheet = js.morphs.Sheet(size=(3, 3), resolution=3), js.materials.PBD.Cloth(), small[2]

    def balls(scale):
        scene = js.Scene(vis_options=js.options.VisOptions(particle_size_scale=scale))
        scene.add_entity(*sheet, vis_mode="particle")
        scene.build()
        return (
            scene.add_camera(**ABOVE | {"res": (161, 161)}).render(False, True).depth < 99
        ).sum()

    assert balls(1.0) / balls(0.5) == pytest.approx(4, rel=0.1)
