"""Robots that xacro expands."""

import sys

import pytest

import jaxsim as js

from .urdf_text import body_of, inertial, joint, link, robot

XACRO = '<robot name="r" xmlns:xacro="http://www.ros.org/wiki/xacro">\n{}</robot>'
MACRO = XACRO.format(
    '<xacro:include filename="constants.xacro"/><xacro:macro name="part" params="name mass">'
    + link("${name}", mass=inertial("${mass * heavy}"))
    + "</xacro:macro>"
)
ARM = XACRO.format(
    '<xacro:arg name="mass" default="1"/><xacro:arg name="hand" default="false"/>'
    '<xacro:include filename="$(find parts)/urdf/part.xacro"/>'
    '<xacro:part name="é" mass="$(arg mass)"/>'
    '<xacro:if value="$(arg hand)"><xacro:part name="b" mass="${pi}"/>'
    + joint("j", "continuous", "é", "b")
    + "</xacro:if>"
)


@pytest.fixture
def arm(write):
    write(MACRO, "src/parts/urdf/part.xacro")
    constants = XACRO.format('<xacro:property name="heavy" value="2"/>')
    write(
        ("\n<?xml version='1.0'?>" + constants).encode("utf-16"), "src/parts/urdf/constants.xacro"
    )
    return write(ARM.encode("latin-1"), "src/arm/urdf/arm.urdf.XACRO")


def test_includes_macros_and_arguments_give_the_plain_robot(arm, write):
    assert body_of(arm) == body_of(write(robot(link("é", mass=inertial(2)))))
    body = body_of(arm, xacro_args={"mass": 0.25, "hand": True})
    assert [item.mass for item in body.links] == pytest.approx([0.5, 6.2831853])


def test_only_a_name_or_an_argument_has_xacro_run(arm, write):
    path = write(ARM, "src/arm/arm.urdf")
    with pytest.raises(js.AssetError, match=r"line 2: <xacro:arg> is xacro.*xacro_args=\{\}"):
        body_of(path)
    assert body_of(path, xacro_args={}) == body_of(arm)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("find parts", "find prats", r"package 'prats' is not at .*packages="),
        ("part.xacro", "gone.xacro", r"gone\.xacro cannot be read"),
        ("arg mass", "arg size", "Undefined substitution argument size.*xacro_args"),
        ("$(arg mass)", "${1/0}", "division by zero"),
        ("$(arg mass)", "-1", r"once expanded, line \d+, in link 'é'.*negative"),
        ("</xacro:if>", "", r"bad\.xacro, line 2: this is not well-formed"),
        ('name="é" mass="$(arg mass)"', 'name="&e;" mass="1"', "Entities are not expanded"),
    ],
)
def test_a_fault_is_named(old, new, message, arm, write):
    with pytest.raises(js.AssetError, match=message):
        body_of(write(ARM.replace(old, new), "src/arm/bad.xacro"))
    assert body_of(arm).links[0].mass == 2  # xacro's state is global, and must recover


def test_an_argument_that_the_file_lacks_is_refused(arm):
    with pytest.raises(js.AssetError, match=r"no argument 'mas'\. Did you mean 'mass'"):
        body_of(arm, xacro_args={"mas": 1})


def test_a_missing_extra_is_named(arm, monkeypatch):
    monkeypatch.setitem(sys.modules, "xacro", None)
    with pytest.raises(js.AssetError, match=r"pip install .*\[xacro\]"):
        body_of(arm)
