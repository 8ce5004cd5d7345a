"""Height fields on the host: arrays, images, generated tiles and MJCF."""

import pickle
import runpy

import mujoco
import numpy as np
import PIL.Image
import pytest

import jaxsim as js
from jaxsim.assets.rotations import to_matrix

Terrain = js.morphs.Terrain
HEIGHTS = np.array([[0, 1, 2], [3, -4, 0.1]])


def body_of(morph, material=None):
    return js.Scene().add_entity(morph, material).desc.body


def surface(morph):
    """The samples in the entity's frame, (x, y, 3)."""
    (geom,) = body_of(morph).geoms
    heights = geom.heights.array
    assert np.abs(heights).max() <= 1 and min(geom.size) > 0
    x, y = np.meshgrid(*(np.linspace(-1, 1, n) for n in heights.shape), indexing="ij")
    return np.stack([x, y, heights], axis=-1) * geom.size + geom.pos


def tile(kind, seed=None, **parameters):
    name = f"{kind}_terrain"
    given = {"subterrain_size": (4, 4), "horizontal_scale": 0.1, "seed": seed}
    morph = Terrain(subterrain_types=name, subterrain_parameters={name: parameters}, **given)
    return np.moveaxis(surface(morph), -1, 0)


def test_an_array_starts_at_the_corner():
    morph = Terrain(height_field=HEIGHTS, horizontal_scale=0.5, vertical_scale=0.1)
    expected = np.stack([*(0.5 * np.indices((2, 3))), 0.1 * HEIGHTS], axis=-1)
    np.testing.assert_allclose(surface(morph), expected, atol=1e-15)
    body = body_of(morph)
    (look,) = body.vgeoms
    seen = look.pieces[0].vertices.array * look.size + look.pos
    np.testing.assert_allclose(seen, expected.reshape(-1, 3), atol=1e-7)
    assert not body.joints and body.geoms[0].borrows_friction
    assert not body_of(morph, js.materials.Rigid()).geoms[0].borrows_friction


@pytest.mark.parametrize(
    ("dtype", "mode", "name"),
    [
        ("u1", None, "a.png"),
        ("u1", "RGB", "a.bmp"),
        ("u1", "P", "a.png"),
        ("u1", "LA", "a.png"),
        ("u2", None, "a.png"),
        ("u2", None, "a.pgm"),
        ("u2", None, "a.tif"),
    ],
)
def test_an_image_has_its_top_at_plus_y(dtype, mode, name, tmp_path):
    white = np.iinfo(dtype).max
    image = PIL.Image.fromarray(np.array([[white, 0, 0], [0, 0, 51]], dtype))
    (image.convert(mode) if mode else image).save(tmp_path / name)
    heights = surface(Terrain(file=tmp_path / name, vertical_scale=2))[..., 2]
    np.testing.assert_allclose(heights, [[0, 2], [0, 0], [102 / white, 0]])


def test_a_bad_image_names_its_file(tmp_path, write):
    PIL.Image.new("RGB", (3, 3), "red").save(tmp_path / "red.png")
    PIL.Image.new("L", (1, 3)).save(tmp_path / "thin.png")
    PIL.Image.new("F", (3, 3)).save(tmp_path / "real.tif")
    write("junk", "junk.png")
    causes = {"red.png": "has colour", "thin.png": "is under 2", "real.tif": "has neither"}
    for name, cause in (causes | {"junk.png": "cannot be read"}).items():
        with pytest.raises(js.AssetError, match=f"{name} {cause}"):
            body_of(Terrain(file=tmp_path / name))


def test_each_kind_has_the_measures_asked_for():
    x, y, z = tile("flat")
    assert x.shape == (41, 41) and x.max() == y.max() == pytest.approx(4) and not z.any()
    np.testing.assert_allclose(tile("sloped", slope=-0.3)[2], -0.3 * x, atol=1e-12)
    cone = 0.5 * (2 - np.maximum(np.maximum(abs(x - 2), abs(y - 2)), 0.5))
    np.testing.assert_allclose(tile("pyramid_sloped", slope=0.5)[2], cone, atol=1e-12)
    steps = {"step_width": 0.3, "step_height": 0.2}
    np.testing.assert_allclose(tile("stairs", **steps)[2][:, 7], 0.2 * (np.arange(41) // 3))
    across = 0.2 * np.minimum((20 - abs(np.arange(41) - 20)) // 3, 5)
    np.testing.assert_allclose(tile("pyramid_stairs", **steps)[2][20], across)
    waves = 0.15 * (np.sin(np.pi * x) + np.cos(np.pi * y))
    np.testing.assert_allclose(tile("wave", num_waves=2, amplitude=0.3)[2], waves, atol=1e-12)
    z = tile("discrete_obstacles", max_height=0.2)[2]
    assert 0.1 < abs(z).max() <= 0.2 and not z[16:25, 16:25].any()


def test_rough_ground_is_seeded_and_uniform():
    z, same, other = (tile("random_uniform", s, min_height=0, max_height=1)[2] for s in (1, 1, 2))
    assert np.array_equal(z, same) and not np.allclose(z, other)
    assert z.min() >= 0 and z.max() <= 1 and z.std() == pytest.approx(12**-0.5, rel=0.05)
    z = tile("random_uniform", min_height=0, max_height=0.3, step=0.1, downsampled_scale=0.2)[2]
    assert np.unique(z[::2, ::2].round(9)).tolist() == [0, 0.1, 0.2, 0.3]
    np.testing.assert_allclose(z[1::2], (z[:-1:2] + z[2::2]) / 2, atol=1e-12)


def test_tiles_lie_as_their_grid():
    names = [["flat_terrain", "sloped_terrain", "flat_terrain"], ["flat_terrain"] * 3]
    points = surface(Terrain(subterrain_types=names, subterrain_size=(1, 2)))
    raised = points[points[..., 2] > 0]
    np.testing.assert_allclose(points[-1, -1], (2, 6, 0))
    np.testing.assert_allclose([raised.min(0)[:2], raised.max(0)[:2]], [(0.25, 2), (0.75, 3.75)])
    z = surface(Terrain(subterrain_types="random_uniform_terrain", n_subterrains=(2, 1)))[..., 2]
    assert z.shape == (97, 49) and not np.allclose(z[:48], z[48:96])


def generated(kind, **parameters):
    return {"subterrain_types": kind, "subterrain_parameters": {kind: parameters}}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "give one of"),
        ({"height_field": HEIGHTS, "file": "a.png"}, "got height_field and file"),
        ({"height_field": [[0, 0], [0, np.nan]]}, r"NaN or infinite at \[1, 1\]"),
        ({"height_field": [0, 1, 2]}, r"2-D.*\(3,\)"),
        ({"height_field": [[0, 1]]}, "at least 2 by 2"),
        ({"height_field": [[0, 1], [2]]}, "array of numbers"),
        ({"height_field": "a.png"}, "use file="),
        ({"height_field": HEIGHTS, "seed": 0}, "seed goes with subterrain_types"),
        ({"height_field": HEIGHTS, "fixed": False}, "fixed"),
        ({"subterrain_types": "stair_terrain"}, "Did you mean 'stairs_terrain'"),
        ({"subterrain_types": [["flat_terrain"], []]}, "equally long"),
        ({"subterrain_types": [["flat_terrain"]], "n_subterrains": (2, 2)}, r"shape \(1, 1\)"),
        (generated("flat_terrain") | {"vertical_scale": 1}, "Leave out vertical_scale"),
        (generated("flat_terrain") | {"horizontal_scale": 0.7}, "whole multiples"),
        (generated("flat_terrain") | {"horizontal_scale": 1e-7}, "more than memory"),
        (generated("flat_terrain") | {"subterrain_types": "wave_terrain"}, "which no tile is"),
        (generated("sloped_terrain", slop=1), "Did you mean 'slope'"),
        (generated("sloped_terrain", slope=np.inf), "slope should be a finite"),
        (generated("stairs_terrain", step_width=0.1), "step_width.*horizontal_scale"),
        (generated("pyramid_sloped_terrain", platform_size=12), "platform_size"),
        (generated("random_uniform_terrain", min_height=1), "min_height must not"),
    ],
)
def test_a_bad_terrain_is_refused_by_cause(arguments, message):
    with pytest.raises(js.SceneError, match=message):
        body_of(Terrain(**arguments))


def test_terrain_is_rigid():
    with pytest.raises(js.SceneError, match="Terrain is rigid"):
        body_of(Terrain(height_field=HEIGHTS), js.materials.MPM.Sand())


def test_the_morph_is_a_value():
    heights = HEIGHTS.copy()
    morph, stairs = Terrain(height_field=heights), Terrain(**generated("stairs_terrain"))
    heights[0, 0] = 9
    assert morph == Terrain(height_field=HEIGHTS.tolist()) != Terrain(height_field=heights)
    assert len({morph, stairs, morph.replace(), stairs.replace()}) == 2
    with pytest.raises(TypeError, match="frozen"):
        stairs.subterrain_parameters["stairs_terrain"]["step_width"] = 1


def test_it_survives_files_pickles_and_scripts(tmp_path):
    PIL.Image.new("L", (3, 3), 7).save(tmp_path / "a.png")
    scene = js.Scene()
    scene.add_entity(Terrain(height_field=HEIGHTS / 3))
    scene.add_entity(Terrain(height_field=np.eye(200)))
    scene.add_entity(Terrain(file=tmp_path / "a.png"), js.materials.Rigid())
    scene.add_entity(Terrain(**generated("discrete_obstacles_terrain", num_rects=3), seed=4))
    scene.add_entity(Terrain(subterrain_types=[["flat_terrain"], ["wave_terrain"]]))
    scene.export(tmp_path / "a.jaxsim")
    scene.export_script(tmp_path / "b.py")
    assert (tmp_path / "b.py").stat().st_size < 3000
    scripted = runpy.run_path(str(tmp_path / "b.py"))["scene"]
    for copy in (js.Scene.load(tmp_path / "a.jaxsim"), pickle.loads(pickle.dumps(scene)), scripted):
        assert [e.desc for e in copy.entities] == [e.desc for e in scene.entities]
        assert len({e.desc.morph for e in copy.entities}) == 5


def test_an_mjcf_height_field_has_the_triangles_of_mujoco(write):
    elevation = " ".join(map(str, np.random.default_rng(0).random(12)))
    path = write(f"""<mujoco><asset>
      <hfield name="h" nrow="3" ncol="4" size="1 2 .5 .1" elevation="{elevation}"/></asset>
      <worldbody><geom type="hfield" hfield="h" pos="1 2 3" euler="0 0 30"/>
      </worldbody></mujoco>""")
    (geom,) = body_of(js.morphs.MJCF(file=path)).geoms
    m = mujoco.MjModel.from_xml_path(path)
    d, heights = mujoco.MjData(m), geom.heights.array
    mujoco.mj_forward(m, d)
    for i, j in np.ndindex(tuple(np.array(heights.shape) - 1)):  # the middle of a lower triangle
        xy = 2 * (np.array([i, j]) + 1 / 3) / (np.array(heights.shape) - 1) - 1
        local = np.append(xy, heights[[i, i + 1, i], [j, j, j + 1]].mean()) * geom.size
        above = geom.pos + to_matrix(geom.quat) @ local + (0, 0, 1)
        assert mujoco.mj_rayHfield(m, d, 0, above, np.array([0, 0, -1.0])) == pytest.approx(1)
