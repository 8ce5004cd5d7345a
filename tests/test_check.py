"""`jaxsim check`."""

import jax
import pytest

from jaxsim.__main__ import main

from .helpers import MODELS
from .urdf_text import inertial, joint, link, robot, shape


@pytest.fixture
def check(capsys):
    def check(*arguments):
        status = main(["check", *map(str, arguments)])
        out, err = capsys.readouterr()
        return status, [" ".join(line.split()) for line in out.splitlines() if line], err

    return check


def test_it_prints_the_tree_and_the_masses_and_compiles_nothing(capsys, caplog):
    with jax.log_compiles():
        assert main(["check", str(MODELS / "gripper.urdf"), "--fixed"]) == 0
    assert not caplog.records
    assert capsys.readouterr().out.splitlines() == [
        f"{MODELS / 'gripper.urdf'}: URDF, 5 links, 3 joints, 3 dofs, 0.54 kg",
        "",
        "link        mass, kg  geoms  joint",
        "base               0      0  fixed",
        "  palm           0.5      1  wrist (hinge 0.5 to 1.5 rad)",
        "    tool           0      0  fixed",
        "    left        0.02      1  left (slide 0 to 0.04 m)",
        "    right       0.02      0  right (slide -0.04 to 0 m) follows left",
        "",
        "repaired: nothing",
        "",
        "ignored: nothing",
    ]


def test_it_lists_each_repair_and_each_thing_ignored(check, write):
    look = shape('<mesh filename="gone.stl"/>', tag="visual")
    status, lines, err = check(
        write(robot(link("a", look, mass=inertial(1, (1, 1, 3))), "<gazebo/>"))
    )
    assert (status, err) == (0, "") and lines[3:6] == [
        "repaired: 1",
        "link 'a' has an inertia that breaks the triangle inequality: its moments 1, 1, 3 become "
        "1.5, 1.5, 3",
        "ignored: 2",
    ]
    assert "gone.stl is not at" in lines[6] and lines[7] == "<gazebo> in <robot> (line 1)"


def test_it_reads_mjcf_and_xacro(check, write):
    status, lines, _ = check(MODELS / "cartpole.xml")
    assert status == 0 and "MJCF" in lines[0] and "2 dofs" in lines[0]
    parts = write(robot(link("a", mass=inertial("$(arg m)"))), "far/away/a.xacro")
    path = write(robot('<xacro:include filename="$(find p)/a.xacro"/>'), "r.xacro")
    lines = check(path, "--arg", "m:=7", "--package", f"p={parts.removesuffix('a.xacro')}")[1]
    assert lines[0].endswith("6 dofs, 7 kg")


def test_names_cannot_act_on_the_terminal(check, write):
    name = "a&#x9b;31m&#10;b&#x202e;"
    text = robot(link(name), link("b"), joint(name, "continuous", name, "b"))
    _, lines, _ = check(write(text, "\x1b[2J.urdf"))
    assert all(map(str.isprintable, lines)) and lines[2].startswith(r"a\x9b31m\nb\u202e 1 ")
    status, _, err = check(write(robot(), "\x1b[2J.urdf"))
    assert status == 1 and r"\x1b[2J.urdf, line 1" in err


def test_what_is_no_robot_is_refused(check, write):
    for arguments, message in (
        (["absent.urdf"], "There is no file"),
        ([write("<sdf/>")], "not a robot file"),
        ([MODELS / "cartpole.xml", "--arg", "a=1"], "for URDF and xacro"),
    ):
        status, lines, err = check(*arguments)
        assert (status, lines) == (1, []) and message in err


def test_it_reads_usd(check, write):
    stage = """#usda 1.0
    (metersPerUnit = 1; upAxis = "Z")
    def Sphere "ball" (apiSchemas = ["PhysicsRigidBodyAPI", "PhysicsMassAPI",
        "PhysicsCollisionAPI"])
    {
        float physics:mass = 3
    }"""
    status, lines, _ = check(write(stage, "a.USDA"))
    assert status == 0 and lines[0].endswith("USD, 1 link, 1 joint, 6 dofs, 3 kg")
