"""URDF as it is really written: encodings, paths, joints, limits and damage."""

import contextlib
import re
import time

import numpy as np
import pytest
import trimesh
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import jaxsim as js
from jaxsim.assets import urdf_tree, xml
from jaxsim.solvers.geometry.shapes import ShapeType

from .helpers import MODELS, run, scene_of
from .urdf_text import BOX, body_of, inertial, joint, link, robot, shape

URDF = js.morphs.URDF
GRIPPER = (MODELS / "gripper.urdf").read_text().replace('"palm"', '"paumé"')
DECLARATION = '<?xml version="1.0"?>'
MESH = trimesh.creation.box((1, 2, 3)).apply_translation((1, 0, 0)).export(file_type="stl")


def declared(text):
    return GRIPPER.replace(DECLARATION, text)


def pair(kind, inner=""):
    return robot(link("a"), link("b"), joint("j", kind, "a", "b", inner))


pytestmark = pytest.mark.usefixtures("own_cache")

SAVED = {
    "BOM": GRIPPER.encode("utf-8-sig"),
    "CRLF": GRIPPER.replace("\n", "\r\n"),
    "CR": GRIPPER.replace("\n", "\r"),
    "UTF-16": GRIPPER.encode("utf-16"),
    "UTF-16 with no BOM": GRIPPER.encode("utf-16-be"),
    "UTF-16 called UTF-8": declared('<?xml version="1.0" encoding="UTF-8"?>').encode("utf-16"),
    "UTF-8 called UTF-16": declared('<?xml version="1.0" encoding="UTF-16"?>'),
    "UTF-16 and a NUL byte": GRIPPER.encode("utf-16") + b"\0",
    "Latin-1": declared('<?xml version="1.0" encoding="ISO-8859-1"?>').encode("latin-1"),
    "Latin-1 undeclared": GRIPPER.encode("latin-1"),
    "Latin-1 called UTF-16": declared('<?xml version="1.0" encoding="UTF-16"?>').encode("latin-1"),
    "Mac Roman": declared('<?xml version="1.0" encoding="macintosh"?>').encode("mac-roman"),
    "blank lines": "\n \n" + GRIPPER,
    "a comment first": "<!-- made -- by hand -->\n" + GRIPPER,
    "NUL": GRIPPER + "\0",
    "version 0": declared('<?xml version="0.0" ?>'),
    "a DOCTYPE": declared('<!DOCTYPE robot [<!ENTITY unused "1">]>'),
    "a namespace": GRIPPER.replace("<robot", '<robot xmlns="http://example.org/urdf"'),
}


@pytest.mark.parametrize("how", SAVED)
def test_it_reads_the_same_however_it_was_saved(how, write):
    clean = body_of(write(GRIPPER), fixed=True)
    assert body_of(write(SAVED[how], "mon bras é/robot.URDF"), fixed=True) == clean


def test_what_is_not_read_is_listed_without_a_warning(write):
    extra = '<gazebo><sensor:camera a:b="1"/></gazebo>\n<gazebo/><other:thing/></robot>'
    text = GRIPPER.replace("</robot>", extra).replace("damping=", "dampng=")
    assert [remark.text for remark in body_of(write(text), fixed=True).remarks] == [
        "the attribute dampng of <dynamics> (line 24)",
        "<gazebo> in <robot> (2 times, from line 38)",
        "<other:thing> in <robot> (line 39)",
    ]


@pytest.mark.parametrize("value", ['"0.5"', 'SYSTEM "mass.txt"'])
def test_entities_are_not_expanded(value, write):
    write("0.5", "mass.txt")
    text = declared(f"<!DOCTYPE robot [<!ENTITY m {value}>]>").replace('value="0.5"', 'value="&m;"')
    with pytest.raises(js.AssetError, match=r"line 7: .*Entities are not expanded"):
        body_of(write(text))


COMMA_IN_A_LOOK = """<link name="tool"><visual><geometry><sphere radius="0,1"/></geometry>
  </visual></link>"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</robot>", "", "line 37.*not well-formed"),
        ('value="0.5"', 'value="0,5"', "line 7, in link 'paumé'.*decimal points and no commas"),
        ('<link name="tool"/>', COMMA_IN_A_LOOK, "line 12.*no commas"),
        ('value="0.5"', 'value="1_0"', "line 7.*decimal points"),
        ('value="0.5"', 'value="-1"', "line 7.*must not be negative"),
        ('value="0.5"', 'value="nan"', "line 7.*finite"),
        ('value="0.5"', 'value="1e13"', r"line 7.*limit of 1e\+12"),
        ('value="0.5"', 'value="${m}"', "line 7.*xacro expression.*xacro_args"),
        ('<link name="tool"/>', '<xacro:tool name="t"/>', "line 12.*is xacro.*xacro_args"),
        ('child link="tool"', 'child link="tol"', "line 26.*Did you mean 'tool'"),
        ('child link="tool"', 'child link="left"', "line 27.*second parent"),
        ('parent link="base"', 'parent link="tool"', "line 26.*'tool'.* form a cycle"),
        ("</robot>", joint("k", "fixed", "tool", "base") + "</robot>", "line 38.*form a cycle"),
        ("</robot>", '<link name="odd"/></robot>', "line 38.*one root link.*'base', 'odd'"),
        ("</robot>", '<link name="tool"/></robot>', "line 38.*second link.*line 12"),
        ('joint name="tip"', 'joint name="wrist"', "line 26.*second joint"),
        ("</robot>", "<constraint/></robot>", "line 38.*closes a loop"),
        ('type="revolute"', 'type="screw"', "line 20.*'screw', which jaxsim does not support"),
        ('xyz="0 0 2"', 'xyz="0 0 0"', "line 20.*axis of joint 'wrist' is zero"),
        ('mimic joint="left"', 'mimic joint="lift"', "line 36.*Did you mean 'left'"),
        ('mimic joint="left"', 'mimic joint="right"', "line 36.*mimics .* form a cycle"),
        ("<sphere", "<cone", "line 15.*does not support <cone>"),
        ('<sphere radius="0.005"', "<plane", "line 15.*cannot move"),
        ('radius="0.005"', 'radius="-1"', "line 15.*must be positive"),
        ("<sphere", '<mesh filename="package://p/a.stl"', r"line 15.*is not at .*p/a\.stl"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(old, new, message, write):
    with pytest.raises(js.AssetError, match=rf"robot\.xml, {message}"):
        body_of(write(GRIPPER.replace(old, new)))


def test_blank_lines_and_comments_count_as_lines(write):
    text = "\r\n<!--\r\n-->" + GRIPPER.replace('value="0.5"', 'value="0,5"')
    with pytest.raises(js.AssetError, match="line 9,"):
        body_of(write(text.encode("utf-16")))


def test_a_size_past_a_limit_is_refused_at_once(write):
    links = "\n".join(f'<link name="{i}"/>' for i in range(urdf_tree.MOST_LINKS + 1))
    files = {
        "line 4097: .*limit of 4096 <link>": write(robot(links), "a.urdf"),
        "line 1.*limit of 16384 <collision>": write(robot(link("a", BOX * 16385)), "b.urdf"),
        "line 1: .*limit of 32 MiB": write(robot(" " * xml.MOST_BYTES), "c.urdf"),
    }
    began = time.process_time()
    for message, path in files.items():
        with pytest.raises(js.AssetError, match=rf"\.urdf, {message}"):
            body_of(path)
    assert time.process_time() - began < 3


def mesh_robot(filename, scale="1 1 1"):
    return robot(link("a", shape(f'<mesh filename="{filename}" scale="{scale}"/>')))


@pytest.mark.parametrize(
    "filename",
    [
        "package://arm/my meshes/é.STL",
        "package://arm/my%20meshes/%C3%A9.STL",
        "package://arm_description/my meshes/é.STL",
        "package://arm/My Meshes/é.stl",
        "model://arm/my meshes/é.STL",
        "$(find arm)/my meshes/é.STL",
        r"..\..\..\my meshes\é.STL",
        "file://{}/ws/arm/my meshes/é.STL",
    ],
)
def test_a_mesh_is_found_from_the_file(filename, write, tmp_path):
    write(MESH, "ws/arm/my meshes/é.STL")
    write("<package><name>arm_description</name></package>", "ws/arm/package.xml")
    path = write(mesh_robot(filename.format(tmp_path)), "ws/arm/urdf/deep/er/r.urdf")
    assert body_of(path).geoms[0].size == (0.5, 1, 1.5)


@pytest.mark.parametrize("how", ["argument", "ROS_PACKAGE_PATH", "AMENT_PREFIX_PATH"])
def test_a_package_elsewhere_is_found_when_it_is_named(how, write, tmp_path, monkeypatch):
    write(MESH, "ws/share/arm/a.stl")
    write("<package><name>arm</name></package>", "ws/share/arm/package.xml")
    path = write(mesh_robot("package://arm/a.stl"), "elsewhere/r.urdf")
    with pytest.raises(js.AssetError, match=r"is not at .*elsewhere/arm/a\.stl.*packages="):
        body_of(path)
    assert not body_of(path, collision=False).geoms
    monkeypatch.setenv(how, str(tmp_path / "ws"))
    packages = {"arm": tmp_path / "ws/share/arm"} if how == "argument" else {}
    assert len(body_of(path, packages=packages).geoms) == 1


@pytest.mark.parametrize(("scale", "x", "y"), [("-2 1 1", -2, 1), ("-1", -1, 1), ("2 2 2 2", 2, 2)])
def test_a_scale_may_mirror(scale, x, y, write):
    write(MESH, "a.stl")
    (geom,) = body_of(write(mesh_robot("a.stl", scale))).geoms
    assert geom.pos == (x, 0, 0) and geom.size == (abs(x) / 2, y, 1.5 * y)
    assert geom.hull.volume == pytest.approx(8)


def test_a_flat_mesh_is_thickened_and_an_empty_one_left_out_but_junk_is_refused(write):
    write("v 0 0 0\nv 2 0 0\nv 0 4 0\nf 1 2 3", "a.obj")
    with pytest.warns(js.JaxsimWarning, match=r"flat mesh a\.obj"):
        assert body_of(write(mesh_robot("a.obj"))).geoms[0].size == pytest.approx((1, 2, 5e-4))
    write(b"solid".ljust(80), "a.stl")
    with pytest.warns(js.JaxsimWarning, match="empty collision mesh"):
        assert not body_of(write(mesh_robot("a.stl"))).geoms
    for junk, cause in (("junk", "no faces"), ("version https://git-lfs.github.com", "lfs pull")):
        write(junk, "a.stl")
        with pytest.raises(js.AssetError, match=f"line 1, in link 'a'.*{cause}"):
            body_of(write(mesh_robot("a.stl")))


def test_shapes_and_contact_coefficients(write):
    values = {"lateral_friction": 0.3, "spinning_friction": 0.02, "restitution": 0.5}
    contact = "".join(f'<{tag} value="{value}"/>' for tag, value in values.items())
    shapes = '<capsule radius="1" length="4"/>', '<plane normal="0 2 0"/>', '<sphere radius="0"/>'
    text = robot(link("a", f"<contact>{contact}</contact>", *map(shape, shapes)))
    with pytest.warns(js.JaxsimWarning, match="is a plane, and so is fixed"):
        body = body_of(write(text))
    capsule, plane = body.geoms
    assert (capsule.type, capsule.size, body.joints) == (ShapeType.CAPSULE, (1, 1, 2), ())
    assert (capsule.friction, capsule.torsional_friction, capsule.restitution) == (0.3, 0.02, 0.5)
    assert capsule.condim == 4 and "<sphere> of size zero" in body.remarks[-1].text
    normal = Rotation.from_quat(plane.quat, scalar_first=True).apply((0, 0, 1))
    np.testing.assert_allclose(normal, (0, 1, 0), atol=1e-12)


@pytest.mark.parametrize(
    ("kind", "inner", "message"),
    [
        ("revolute", '<limit lower="1" upper="-1"/>', "lower above upper"),
        ("prismatic", '<limit lower="0" upper="0" effort="0" velocity="0"/>', "<limit> of zeros"),
        ("spherical", '<limit lower="-1" upper="1"/>', "lower and upper of a spherical"),
        ("continuous", '<axis xyz="1 0 0"/><axis xyz="0 1 0"/>', "a second <axis>"),
    ],
)
def test_a_joint_that_is_not_taken_as_written_warns(kind, inner, message, write):
    with pytest.warns(js.JaxsimWarning, match=message) as caught:
        body = body_of(write(pair(kind, inner)), fixed=True)
    assert body.joints[0].limit == (-np.inf, np.inf) and len(caught) == len(body.remarks) == 1


def test_huge_bounds_are_none_and_equal_ones_lock(write):
    huge = '<limit lower="1" upper="1.79769e+308" effort="inf" velocity="-1"/>'
    (free,) = body_of(write(pair("revolute", huge)), fixed=True).joints
    assert (free.limit, free.force_range[1], free.rated_speed) == ((1, np.inf), np.inf, np.inf)
    assert free.start == 1.01
    locked = pair("revolute", '<limit lower="0" upper="0" effort="3"/>')
    assert body_of(write(locked), fixed=True).joints[0].limit == (0, 0)


def test_mimics_start_in_step_and_find_a_forgotten_prefix(write):
    text = robot(
        *map(link, "abcd"),
        joint("l_tip", "continuous", "a", "b", '<mimic joint="l_mid" multiplier="2"/>'),
        joint("l_mid", "continuous", "a", "c", '<mimic joint="base" offset="0.5"/>'),
        joint("l_base", "revolute", "a", "d", '<limit lower="1" upper="2"/>'),
    )
    with pytest.warns(js.JaxsimWarning, match="'l_mid' mimics 'l_base', as there is no 'base'"):
        body = body_of(write(text), fixed=True)
    assert [j.start for j in body.joints] == pytest.approx([3.02, 1.51, 1.01])


def test_a_base_may_float_from_frames_of_the_world(write):
    turned = '<origin xyz="1 0 0" rpy="0 0 1.5707963267948966"/>'
    frames = '<link name="map"/><link name="odom"/>' + joint("f", "fixed", "map", "odom", turned)
    path = write(robot(frames, link("a"), joint("j", "floating", "odom", "a", turned)))
    body = body_of(path)
    assert (body.base, body.links[2].parent, body.joints[0].type.name) == (2, -1, "FREE")
    np.testing.assert_allclose(
        [*body.links[2].pos, *body.links[2].quat], [1, 1, 0, 0, 0, 0, 1], 0, 1e-12
    )
    assert not body_of(path, fixed=True).joints


@pytest.mark.validate
def test_planar_floating_and_spherical_joints_move_as_they_should(write):
    """A puck on a slope, a stone below a hinge that it does not load, and a conical pendulum."""
    slope, speed = 0.3, np.sqrt(9.81 * np.tan(0.5) / np.sin(0.5))
    bob = inertial(1, (1e-4,) * 3, f'xyz="{np.sin(0.5)} 0 {-np.cos(0.5)}"')
    text = robot(
        *map(link, ("a", "puck", "arm", "stone")),
        f'<link name="bob">{bob}</link>',
        joint("p", "planar", "a", "puck", f'<axis xyz="{np.sin(slope)} 0 {np.cos(slope)}"/>'),
        joint("h", "continuous", "a", "arm"),
        joint("f", "floating", "arm", "stone", '<origin xyz="0 1 0" rpy="1 2 3"/>'),
        joint("s", "spherical", "a", "bob"),
    )
    scene, entity = scene_of(URDF(file=write(text), fixed=True), dt=1e-3)
    assert [j.name for j in entity.joints] == [
        "p_x",
        "p_y",
        "p",
        "h",
        "f_x",
        "f_y",
        "f_z",
        "f",
        "s",
    ]
    entity.set_qvel([0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, speed])
    assert run(scene, 500).status == 0
    fall = 9.81 * 0.5**2 / 2 * 501 / 500  # of semi-implicit Euler
    downhill = fall * np.sin(slope) * np.array([np.cos(slope), 0, -np.sin(slope)])
    np.testing.assert_allclose(entity.get_link("puck").get_pos(), downhill, atol=1e-4)
    np.testing.assert_allclose(entity.get_link("stone").get_pos(), (0, 1, -fall), atol=1e-4)
    np.testing.assert_allclose(entity.get_qpos()[2:4], (0.5, 0), atol=1e-4)
    circled = Rotation.from_rotvec((0, 0, speed / 2)).as_quat(scalar_first=True)
    np.testing.assert_allclose(entity.get_link("bob").get_quat(), circled, atol=2e-3)


RICH = GRIPPER.replace(
    '<link name="tool"/>',
    '<link name="tool"><contact><restitution value="0.5"/></contact><visual><geometry><capsule '
    'radius="1" length="1"/></geometry><material name="m"><color rgba="1 0 0 1"/></material>'
    + "</visual>"
    + shape('<mesh filename="a.stl" scale="1 1 1"/>')
    + "</link>",
)
PLACES = list(re.finditer(r'(?<==")[^"]*|\w+="[^"]*"|<[^<>]*/>', RICH))
PLACES += re.finditer(r'(?<==")[^"]*', RICH)
WORDS = ["", "0", "-1", "1e999", "1e-320", "1e12", "nan", "1 2", "0 0 0", "1e-12 1e12 1", "&", "\0"]
WORDS += ["left", "tip", "base", "fixed", "planar", "floating", "spherical", "/", "%00", "x" * 300]
WORDS += ["package://", "<plane/>", "<origin/>", '<a:b c:d="1"/>', '<mimic joint="tip"/>']


def loads_soundly_or_is_refused(path):
    with contextlib.suppress(js.AssetError):
        body = body_of(path)
        assert np.isfinite([j.start for j in body.joints]).all()
        for item in body.links:
            a, b, c = np.linalg.eigvalsh(item.inertia)
            assert np.isfinite([item.mass, *item.com]).all() and item.mass >= 0
            assert (a > 0 and a + b >= c * (1 - 1e-8)) or not (c or item.mass)


fuzzed = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)


@pytest.mark.filterwarnings("ignore::jaxsim.JaxsimWarning")
@fuzzed
@given(st.lists(st.tuples(st.sampled_from(PLACES), st.sampled_from(WORDS)), min_size=1, max_size=3))
def test_damaged_values_raise_nothing_but_asset_errors(write, edits):
    write(MESH, "a.stl")
    text = RICH
    for place, word in sorted(edits, key=lambda edit: -edit[0].start()):
        text = text[: place.start()] + word + text[place.end() :]
    loads_soundly_or_is_refused(write(text))


@pytest.mark.filterwarnings("ignore::jaxsim.JaxsimWarning")
@fuzzed
@given(
    st.sampled_from(list(SAVED)), st.integers(0, 1600), st.integers(0, 40), st.binary(max_size=4)
)
def test_damaged_bytes_raise_nothing_but_asset_errors(write, how, start, length, filler):
    data = SAVED[how] if isinstance(SAVED[how], bytes) else SAVED[how].encode()
    loads_soundly_or_is_refused(write(data[:start] + filler + data[start + length :]))
