"""Exports, scripts and checkpoints, which must need no other file."""

import io
import os
import runpy
import shutil
import stat
import threading

import numpy as np
import PIL.Image
import pytest
import trimesh

import jaxsim as js

from .helpers import output_of, playground, run

PIXELS = np.arange(2 * 4 * 3, dtype=np.uint8).reshape(2, 4, 3) * 10
CUBE = """#usda 1.0
(metersPerUnit = 1; upAxis = "Z")
def Cube "cube" (prepend apiSchemas = ["PhysicsCollisionAPI"]) {}
"""
TETRAHEDRON = """mtllib rock.mtl
usemtl stone
v 0 0 0\nv 0.1 0 0\nv 0 0.1 0\nv 0 0 0.1
vt 0 0\nvt 1 0\nvt 0 1\nvt 1 1
f 1/1 3/3 2/2\nf 1/1 2/2 4/4\nf 1/1 4/4 3/3\nf 2/2 3/3 4/4
"""
URDF = """<robot name="r">
<material name="red"><color rgba="1 0 0 1"/><texture filename="skin.png"/></material>
<link name="base">
  <inertial><mass value="1"/><inertia ixx="0.01" iyy="0.01" izz="0.01"/></inertial>
  <collision><geometry><mesh filename="cube.stl"/></geometry></collision>
  <visual name="shell"><geometry><mesh filename="rock.obj" scale="2 2 2"/></geometry></visual>
  <visual><origin xyz="0 0 1"/><geometry><box size="2 4 6"/></geometry>
    <material name="red"/></visual>
</link></robot>"""
MJCF = """<mujoco><asset><mesh name="rock" file="rock.obj"/>
<texture name="skin" type="2d" file="skin.png"/><material name="m" texture="skin" rgba="0 1 0 1"/>
</asset><worldbody><body><freejoint/><geom type="mesh" mesh="rock" material="m"/></body></worldbody>
</mujoco>"""


@pytest.fixture
def furnished(tmp_path, write):
    """A scene with every kind of morph, and the folder of its files."""
    write(TETRAHEDRON, "assets/rock.obj")
    write("newmtl stone\nKd 1 1 1\nmap_Kd skin.png\n", "assets/rock.mtl")
    folder, m = tmp_path / "assets", js.morphs
    PIL.Image.fromarray(PIXELS).save(folder / "skin.png")
    trimesh.creation.box((0.1, 0.1, 0.1)).export(folder / "cube.stl")
    scene = js.Scene(js.options.SimOptions(dt=0.005), js.options.RigidOptions(integrator="euler"))
    scene.add_entity(m.Plane())
    for i, (name, morph) in enumerate(
        {
            "mesh": m.Mesh(file=folder / "rock.obj", scale=2),
            "urdf": m.URDF(file=write(URDF, "assets/r.urdf"), packages={"p": folder}),
            "mjcf": m.MJCF(file=write(MJCF, "assets/m.xml")),
            "usd": m.USD(file=write(CUBE, "assets/cube.usda")),
            "box": m.Box(size=(0.1, 0.2, 0.1), euler=(5, 0, 0), fixed=True),
            "ellipsoid": m.Ellipsoid(size=(0.1, 0.2, 0.1), fixed=True),
            "cylinder": m.Cylinder(radius=0.1, height=0.1, fixed=True, quat=(1, 1, 0, 0)),
            "capsule": m.Capsule(radius=0.05, height=0.1, fixed=True, visualization=False),
            "sphere": m.Sphere(radius=0.05, fixed=True),
        }.items()
    ):
        morph = morph.replace(pos=(i, 0, 0.05), contype=1, conaffinity=0)
        scene.add_entity(morph, js.materials.Rigid(friction=0.4), name=name)
    return scene, folder


def test_meshes_and_textures_travel_inside(furnished, tmp_path):
    scene, folder = furnished
    apart = {"contype": 0, "conaffinity": 0}
    scene.add_entity(js.morphs.Sheet(resolution=2, **apart), js.materials.PBD.Cloth())
    scene.add_entity(js.morphs.Terrain(height_field=np.eye(3), **apart))
    scene.add_entity(js.morphs.Line(**apart), js.materials.PBD.Rope())
    scene.add_entity(js.morphs.Nowhere(n_particles=3, **apart), js.materials.SPH.Liquid())
    assert {type(e.morph).__name__ for e in scene.entities} == set(js.morphs.__all__) - {"Morph"}
    scene.export(tmp_path / "scene.mcap")
    shutil.rmtree(folder)
    other = js.Scene.load(tmp_path / "scene.mcap")
    assert other.desc == scene.desc == js.Scene.restore_json(scene.snapshot_json()).desc
    assert js.states_equal(other.build(), scene.build())
    [mesh], (shell, box), [rock] = (
        [vgeom.desc for vgeom in other.get_entity(name).vgeoms] for name in ("mesh", "urdf", "mjcf")
    )
    for paint in (mesh.pieces[0].paint, shell.pieces[0].paint, box.paint, rock.paint):
        assert np.array_equal(paint.texture, PIXELS)
    assert (shell.name, shell.size, box.size, box.pos) == ("shell", (2, 2, 2), (1, 2, 3), (0, 0, 1))
    assert (box.paint.rgba, rock.paint.rgba) == ((1, 0, 0, 1), (0, 1, 0, 1))
    ours, mujocos = (np.array(v.pieces[0].uv)[np.array(v.pieces[0].faces)] for v in (mesh, rock))
    assert np.array_equal(ours, mujocos) and not other.get_entity("capsule").vgeoms


def test_a_missing_visual_mesh_warns(furnished):
    scene, folder = furnished
    (folder / "rock.obj").unlink()
    morph = js.morphs.URDF(file=folder / "r.urdf")
    with pytest.warns(js.JaxsimWarning, match=r"visual mesh rock\.obj.*visualization=False"):
        assert len(scene.add_entity(morph).vgeoms) == 1
    assert not scene.add_entity(morph.replace(visualization=False)).vgeoms


@pytest.mark.validate
def test_a_checkpoint_goes_on_where_no_asset_exists_and_reads_nothing_else(furnished, tmp_path):
    scene, folder = furnished
    scene.build()
    run(scene, 25)
    assert len(js.recorders.contact_points(scene)()["depth"])
    scene.save_checkpoint(tmp_path / "a.mcap")
    shutil.rmtree(folder)
    output = output_of(
        """
        events = []
        sys.addaudithook(lambda name, args: name == "open" and events.append(str(args[0])))
        scene = js.Scene.load_checkpoint(sys.argv[1] + "/a.mcap")
        assert [e for e in events if e.startswith(sys.argv[1])] == [sys.argv[1] + "/a.mcap"]
        for _ in range(1000):
            scene.step()
        print(js.state_to_bytes(scene.get_state()).hex())
        """,
        tmp_path,
    )
    assert not js.state_diff(js.state_from_bytes(bytes.fromhex(output)), run(scene, 1000))


def test_a_script_names_the_files_or_brings_its_own(furnished, tmp_path, write):
    scene, folder = furnished
    scene.build(n_envs=2, env_spacing=(1, 2))
    scene.get_entity("mesh").set_mass([1.0, 2.0]), scene.get_entity("box").set_pos([5, 5, 5])
    scene.get_entity("urdf").set_friction([0.7, 0.7])
    scene.export_script(tmp_path / "a.py")
    assert "js.morphs.URDF(" in (tmp_path / "a.py").read_text() and not list(
        tmp_path.glob("*.mcap")
    )
    assert runpy.run_path(str(tmp_path / "a.py"))["scene"].snapshot() == scene.snapshot()
    write(URDF.replace('value="1"', 'value="2"'), "assets/r.urdf")
    (folder / "m.xml").unlink()
    scene.export_script(tmp_path / "b.py")
    assert (tmp_path / "b.py").read_text().count("copy_entity") == 2
    assert runpy.run_path(str(tmp_path / "b.py"))["scene"].snapshot() == scene.snapshot()


def test_text_stays_text_in_a_script(tmp_path):
    scene = js.Scene(show_FPS=True)
    names = ["'''\"\"\"\nraise SystemExit #\\", "class", "scene", "js", "1", "größe", "a b", "a-b"]
    for name in names:
        scene.add_entity(js.morphs.Sphere(), name=name).user_data[name] = [name, float("nan")]
    scene.add_entity(js.morphs.Plane(), js.materials.Rigid())
    scene.export_script(tmp_path / "a.py")
    assert runpy.run_path(str(tmp_path / "a.py"))["scene"].snapshot() == scene.snapshot()


def test_code_is_refused_by_name_or_left_out_with_a_warning(tmp_path):
    scene, robot, _ = playground()
    path = tmp_path / "a.mcap"

    def policy():
        robot.control_actuators([1.0])

    def indirect():
        policy()

    def progress():
        print(scene.get_time())

    for callback, steps in ((policy, 0), (indirect, 1)):
        scene.register_pre_step_callback(callback)
        run(scene, steps)
        for export in (scene.export, scene.export_script):
            with pytest.raises(
                js.SerializationError, match=f"{callback.__name__}' changes the phy"
            ):
                export(path)
        scene.remove_pre_step_callback(callback)
    assert not path.exists()
    scene.register_pre_step_callback(progress)
    scene.step()
    with pytest.warns(js.JaxsimWarning, match="progress' is left out"):
        scene.export(path)
    assert js.Scene.load(path).desc == scene.desc

    class Rubber(js.materials.Rigid):
        pass

    scene = js.Scene()
    scene.add_entity(js.morphs.Sphere(), Rubber())
    with pytest.raises(js.SerializationError, match="Rubber is your own class"):
        scene.export(path)


def test_an_export_says_what_it_leaves_out(tmp_path):
    scene, _, ball = playground()
    ball.set_friction(0.1)
    with pytest.warns(js.JaxsimWarning, match=r"rigid\.geoms\.friction.*save_checkpoint"):
        scene.export(tmp_path / "a.mcap")


def test_loaders_replace_display_options_and_no_others(tmp_path):
    viewer, path = js.options.ViewerOptions, tmp_path / "a.mcap"
    scene = js.Scene(viewer_options=viewer(realtime_factor=2), show_FPS=True)
    scene.build(), scene.save_checkpoint(path)
    for load in (
        lambda **k: js.Scene.load(path, **k),
        lambda **k: js.Scene.load_checkpoint(path, **k),
        lambda **k: js.Scene.load_trajectory(path, **k).scene,
        lambda **k: js.Scene.restore(scene.snapshot(), **k),
        lambda **k: js.Scene.restore_json(scene.snapshot_json(), **k),
    ):
        assert load().options == scene.options
        other = load(viewer_options=viewer(realtime_factor=5), show_FPS=False)
        assert (other.options.viewer.realtime_factor, other.show_FPS) == (5, False)
        assert other.uid == scene.uid
        with pytest.raises(js.SceneError, match="no sim_options="):
            load(sim_options=js.options.SimOptions())


def test_restore_checkpoint_changes_all_or_nothing(tmp_path):
    scene, _, ball = playground()
    ball.set_mass(7.0), scene.reset(run(scene, 2)), run(scene, 3)
    scene.save_checkpoint(tmp_path / "a.mcap")
    other, _, twin = playground()
    other.restore_checkpoint(tmp_path / "a.mcap")
    assert twin.get_mass() == 7 and other.snapshot() == scene.snapshot()

    def like(options=None, morph=ball.morph, name="ball", n_envs=0):
        other = js.Scene(rigid_options=options)
        other.copy_entity(scene.get_entity("hopper")), other.add_entity(morph, name=name)
        other.build(n_envs=n_envs)
        return other

    for other, words in (
        (like(name="orb"), "lacks the entities 'orb'"),
        (like(n_envs=2), "n_envs"),
        (like(js.options.RigidOptions(integrator="rk4")), r"RigidOptions\(integrator="),
        (like(morph=js.morphs.Capsule(pos=(5, 0, 2))), "another 'ball'"),
    ):
        before = other.snapshot()
        with pytest.raises(js.SceneError, match=words):
            other.restore_checkpoint(tmp_path / "a.mcap")
        assert other.snapshot() == before
    with pytest.raises(js.SceneError, match="build"):
        js.Scene().save_checkpoint(tmp_path / "b.mcap")


def test_paths_links_and_streams(tmp_path):
    scene, path = playground()[0], tmp_path / "new" / "größe.mcap"
    scene.save_checkpoint(path), path.chmod(0o600)
    (tmp_path / "latest").symlink_to(path)
    scene.step(), scene.save_checkpoint(tmp_path / "latest")
    assert (tmp_path / "latest").is_symlink() and stat.S_IMODE(path.stat().st_mode) == 0o600
    assert os.listdir(path.parent) == [path.name]
    inside = io.BytesIO(b"prefix" + path.read_bytes())
    inside.seek(6)
    assert js.Scene.load_checkpoint(inside).snapshot() == scene.snapshot() and not inside.closed
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(target=scene.save_checkpoint, args=[tmp_path / "pipe"])
    writer.start()
    assert js.Scene.load_checkpoint(tmp_path / "pipe").snapshot() == scene.snapshot()
    writer.join()
    with pytest.raises(js.SerializationError, match="cannot be written"):
        scene.save_checkpoint(tmp_path)


def test_callbacks_that_will_change_the_physics_are_seen_before_they_do(tmp_path):
    scene, robot, _ = playground()

    def drive():
        robot.control_actuators([1.0])

    def controller():
        drive()

    def restart():
        if scene.get_time() > 1:
            scene.reset()

    for callback in (controller, restart):
        scene.register_pre_step_callback(callback)
        with pytest.raises(js.SerializationError, match=callback.__name__):
            scene.export(tmp_path / "a.mcap")
        scene.remove_pre_step_callback(callback)


def test_restoring_a_checkpoint_of_other_numbers_warns(tmp_path):
    def ball(radius, height, spacing):
        scene = js.Scene()
        scene.add_entity(js.morphs.Sphere(radius=radius, pos=(0, 0, height)))
        scene.build(n_envs=2, env_spacing=(spacing, spacing))
        return scene

    saved, elsewhere = ball(0.1, 1, 1), ball(0.1, 2, 0)
    saved.save_checkpoint(tmp_path / "a.mcap")
    elsewhere.restore_checkpoint(tmp_path / "a.mcap")
    assert np.array_equal(elsewhere.envs_offset, saved.envs_offset)
    with pytest.warns(js.JaxsimWarning, match="another 'sphere_0'"):
        ball(0.2, 1, 1).restore_checkpoint(tmp_path / "a.mcap")
