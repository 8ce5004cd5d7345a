"""Reading URDF, MJCF and meshes."""

import numpy as np
import pytest
import trimesh

import jaxsim as js

from .helpers import MODELS, run, scene_of

URDF, MJCF = js.morphs.URDF, js.morphs.MJCF
GRIPPER = (MODELS / "gripper.urdf").read_text()


def read(morph):
    return js.Scene().add_entity(morph)


def one_link(inner):
    return f'<robot name="r"><link name="a">{inner}</link></robot>'


@pytest.mark.parametrize(
    ("origin", "written", "expected"),
    [
        ('<origin rpy="0 0 1.5707963267948966"/>', (1, 2, 2.5), (2, 1, 2.5)),
        ("", (0.1, 0.2, 0.25), (0.1, 0.2, 0.25)),
    ],
)
def test_the_written_inertia_is_kept_in_the_link_frame(origin, written, expected, write):
    inertia = '<inertia ixx="{}" iyy="{}" izz="{}" ixy="0" ixz="0" iyz="0"/>'.format(*written)
    box = '<collision><geometry><box size=".2 .2 .2"/></geometry></collision>'
    text = one_link(f'<inertial>{origin}<mass value="1"/>{inertia}</inertial>{box}')
    _, body = scene_of(URDF(file=write(text)))
    np.testing.assert_allclose(body.get_mass_mat(), np.diag([1, 1, 1, *expected]), atol=1e-6)


def test_degrees_change_angles_but_not_damping_or_stiffness(write):
    path = write("""<mujoco><compiler angle="degree"/><worldbody><body>
      <joint damping="0.5" stiffness="2" springref="30"/><geom size=".1"/>
      </body></worldbody></mujoco>""")
    scene, robot = scene_of(MJCF(file=path))
    assert (robot.get_dofs_damping(), robot.get_dofs_stiffness()) == (0.5, 2)
    assert robot.get_dofs_limit() == (-np.inf, np.inf)
    assert run(scene, 1500).rigid.qpos == pytest.approx(0.5236, abs=1e-4)


def test_a_urdf_keeps_its_links_limits_and_ratings():
    _, robot = scene_of(URDF(file=MODELS / "gripper.urdf", fixed=True, collision=False))
    assert [link.name for link in robot.links] == ["base", "palm", "tool", "left", "right"]
    np.testing.assert_allclose(robot.get_link("tool").get_pos(), [0, 0, 0.4], atol=1e-7)
    np.testing.assert_allclose(robot.get_qpos(), [0.51, 0, 0])
    np.testing.assert_allclose(robot.get_dofs_force_range()[1], [5, 50, 50])
    np.testing.assert_allclose(robot.get_dofs_frictionloss(), [0.01, 0, 0])
    assert robot.get_joint("wrist").desc.rated_speed == 2


@pytest.mark.parametrize("closed", [True, False])
def test_a_mesh_of_a_box_weighs_as_the_box(closed, tmp_path):
    mesh = trimesh.creation.box((0.2, 0.4, 0.6)).apply_translation((1, 0, 0))
    mesh.faces = mesh.faces if closed else mesh.faces[:-2]
    mesh.export(tmp_path / "box.obj")
    ours = read(js.morphs.Mesh(file=tmp_path / "box.obj", scale=0.5, decompose=False)).links[0].desc
    box = read(js.morphs.Box(size=(0.1, 0.2, 0.3))).links[0].desc
    assert ours.mass == pytest.approx(box.mass) and ours.com == pytest.approx((0.5, 0, 0))
    np.testing.assert_allclose(ours.inertia, box.inertia, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3"), ("a.stl", "junk"), ("a.xyzzy", "junk")],
)
def test_a_bad_mesh_names_its_file(name, content, write):
    with pytest.raises(js.AssetError, match=name):
        read(js.morphs.Mesh(file=write(content, name)))


ARM = """<mujoco>{top}<worldbody><body name="a" {body}>
  <joint name="j" {joint}/><geom size=".1" {geom}/><site name="s"/></body></worldbody></mujoco>"""
TENDON = '<tendon><fixed name="t" {}><joint joint="j" coef="1"/></fixed></tendon>'


@pytest.mark.parametrize(
    ("place", "text", "message"),
    [
        ("top", "<nonsense/>", "not valid MJCF"),
        ("top", '<option integrator="discrete"/>', "discrete"),
        ("top", '<option><flag diagexact="enable"/></option>', "flag diagexact"),
        ("top", TENDON.format('stiffness="1" springyield="1"'), r"\(springyield\) in tendon 't'"),
        ("top", '<actuator><general joint="j" dyntype="user"/></actuator>', "user-defined dyn"),
        ("top", '<actuator><motor joint="j" delay=".01" nsample="5"/></actuator>', "delay in act"),
        (
            "top",
            '<extension><plugin plugin="mujoco.pid"><instance name="p"/></plugin></extension>'
            '<actuator><plugin joint="j" instance="p"/></actuator>',
            "plugin",
        ),
        (
            "top",
            '<worldbody><flexcomp name="f" type="grid" count="2 2 1" spacing="1 1 1" dim="2">'
            '<edge equality="true"/></flexcomp></worldbody>',
            "flex",
        ),
        ("joint", 'stiffness="1" springyield="1"', r"\(springyield\) in joint 'j'"),
    ],
)
def test_an_unsupported_mjcf_feature_is_named(place, text, message, write):
    parts = dict.fromkeys(("top", "body", "joint", "geom"), "") | {place: text}
    with pytest.raises(js.AssetError, match=message):
        read(MJCF(file=write(ARM.format(**parts))))


PAIRED = """<mujoco><worldbody><geom name="floor" type="plane" size="1 1 1" condim="1"/>
  <body><freejoint/><geom size=".1" condim="4"/>
  <geom name="ball" size=".1" condim="6" friction=".5 .02 .003" margin=".02" gap=".01" contype="0"
    conaffinity="0" {geom}/></body></worldbody>
  <contact><pair geom1="ball" geom2="floor" condim="4" friction=".1 .2 .3 .4 .5" margin=".04"
    gap=".03" solref=".05 2" {pair}/></contact></mujoco>"""


def test_mjcf_contact_parameters_are_read(write):
    morph = MJCF(file=write(PAIRED.format(geom="", pair="")))
    desc = read(morph).desc
    (pair,), ball = desc.body.contact_pairs, desc.body.geoms[2]
    assert [(g.frictional, g.condim) for g in desc.body.geoms] == [(False, 3), (True, 4), (True, 6)]
    assert (ball.torsional_friction, ball.rolling_friction, ball.gap) == (0.02, 0.003, 0.01)
    assert {pair.first, pair.second} == {0, 2} and pair.friction == (0.1, 0.2, 0.3, 0.4, 0.5)
    assert (pair.condim, pair.margin, pair.gap, pair.softness.solref) == (4, 0.04, 0.03, (0.05, 2))
    assert desc.file_options["rigid"]["contact_model"] == "mujoco"
    assert not read(morph.replace(collision=False)).desc.body.contact_pairs


@pytest.mark.parametrize(
    ("geom", "pair", "message"),
    [
        ("", 'adhesion="1"', "adhesion of entity"),
        ('surfacevel="1 0 0 0 0 0"', "", "surface velocity of entity"),
    ],
)
def test_what_the_coulomb_law_lacks_is_named(geom, pair, message, write):
    morph = MJCF(file=write(PAIRED.format(geom=geom, pair=pair)))
    with pytest.raises(js.SceneError, match=message):
        scene_of(morph, contact_model="coulomb")


def test_which_geoms_may_touch():
    def pairs(*morphs, **options):
        scene, _ = scene_of(*morphs, **options)
        return len(scene.model.rigid.structure.pairs)

    hopper = MJCF(file=MODELS / "hopper.xml")
    assert pairs(hopper) == 2  # the floor with each; not parent with child
    assert pairs(hopper, js.morphs.Sphere(pos=(5, 0, 1))) == 5
    assert pairs(hopper, js.morphs.Sphere(contype=0, conaffinity=0)) == 2
    assert pairs(hopper.replace(collision=False)) == pairs(hopper, enable_collision=False) == 0
    assert (
        pairs(hopper.replace(fixed=True)) == 2
    )  # the leg, with the floor and with the fixed trunk


def test_a_urdf_may_state_its_own_floating_base(write):
    path = write(GRIPPER.replace('type="revolute"', 'type="floating"'))
    _, robot = scene_of(URDF(file=path, collision=False, pos=(1, 0, 0)))
    assert robot.base_link.name == "palm" and robot.get_joint("wrist").n_dofs == 6
    np.testing.assert_allclose(robot.get_qpos(), [1, 0, 0.3, 1, 0, 0, 0, 0, 0])
    assert read(URDF(file=path, fixed=True)).n_dofs == 2


def test_a_material_gives_friction_to_frictionless_geoms(write):
    path = write(ARM.format(top="", body="", joint="", geom='condim="1"'))
    scene, _ = scene_of(MJCF(file=path), material=js.materials.Rigid(friction=0.3))
    assert scene.model.rigid.structure.geoms[0].condim == 3
    assert scene.model.rigid.geoms.friction[0] == pytest.approx(0.3)


def test_a_urdf_link_may_state_its_friction(write):
    contact = '<contact><lateral_friction value="0.3"/><rolling_friction value="0"/></contact>'
    robot = read(
        URDF(file=write(GRIPPER.replace("</collision>", f"</collision>{contact}", 1)), fixed=True)
    )
    assert [geom.desc.friction for geom in robot.geoms] == [0.3, 1]
