"""Whole USD stages: dividing them into entities, refusing them, and damaging them."""

import contextlib
import re
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pxr import Sdf

import jaxsim as js

from . import usd_stages as usd
from .test_usd_bodies import CUBE, MATERIALS, QUAD, SUBSET, UV, close
from .test_usd_bodies import stage as stage
from .test_usd_joints import parallelogram
from .usd_stages import ball, body, collider, d6, joint, load, prim, text

ROOM = prim(
    "Xform",
    "room",
    collider("Plane", "floor"),
    prim("Cube", "picture"),
    prim("Xform", "robot", ball("base"), ball("tip"), joint("Revolute", "j", "../base", "../tip")),
    ball("toy", physxRigidBody__sleepThreshold=1),
    translate=(0, 0, 2),
)


def test_add_stage_gives_the_scenery_and_each_mechanism(stage):
    scene, red = js.Scene(), js.surfaces.Default(color=(1, 0, 0))
    morph = js.morphs.USD(file=stage(ROOM), pos=(1, 0, 0))
    scenery, robot, toy = scene.add_stage(morph, js.materials.Rigid(friction=0.3), red)
    assert scene.entity_names == ["stage_0", "robot_0", "toy_0"]
    assert [entity.n_dofs for entity in scene.entities] == [0, 7, 6]
    assert [look.name for look in scenery.desc.body.vgeoms] == ["floor", "picture"]
    assert toy.desc.surface == red and toy.desc.body.geoms[0].friction == 0.3
    assert (toy.desc.body.pos, toy.desc.body.links[0].pos) == ((1, 0, 0), (0, 0, 2))
    assert not robot.desc.body.remarks and "sleepThreshold" in toy.desc.body.remarks[0].text
    again = scene.add_stage(morph.replace(fixed=True))
    assert [(own.name, own.n_dofs) for own in again[1:]] == [("robot_1", 1), ("toy_1", 0)]


def test_prim_path_reads_one_part_in_its_place(stage):
    file = stage(ROOM)
    found = load(file, prim_path="/room/robot")
    assert [link.name for link in found.links] == ["base", "tip"]
    close(found.links[0].pos, (0, 0, 2))
    with pytest.warns(js.JaxsimWarning, match="outside prim_path"):
        assert len(load(file, prim_path="/room/robot/tip").links) == 1
    with pytest.raises(js.AssetError, match="Did you mean '/room/robot'"):
        load(file, prim_path="/room/robt")
    with pytest.raises(js.AssetError, match="part of the body /room/toy"):
        load(file, prim_path="/room/toy/shape")


def test_a_kinematic_stage_needs_no_physics(stage):
    file = stage(prim("Cube", "statue"))
    assert len(load(file, js.materials.Kinematic()).vgeoms) == 1
    with pytest.raises(js.AssetError, match=r"no prim here has a RigidBodyAPI.*Kinematic\(\)"):
        load(file)


def test_a_stage_with_no_units_is_in_centimetres_with_y_up(write):
    with pytest.warns(js.JaxsimWarning, match="(?s)no metersPerUnit.*no upAxis"):
        found = load(write("#usda 1.0\n" + ball("b", translate=(0, 100, 0)), "bare.usda"))
    close(found.links[0].pos, (0, 0, 1))


def test_gravity_is_the_stages_unless_the_scene_has_its_own(stage):
    def gravity(scene, **values):
        scene.add_stage(js.morphs.USD(file=stage(ball("b"), prim("PhysicsScene", "s", **values))))
        return scene.options.sim.gravity

    assert gravity(js.Scene()) == gravity(js.Scene(), gravityMagnitude=9.81) == (0, 0, -9.81)
    assert gravity(js.Scene(), gravityDirection=(2, 0, 0)) == (9.81, 0, 0)
    assert gravity(js.Scene(), gravityMagnitude=0) == (0, 0, 0)
    own = js.options.SimOptions(gravity=(0, 1, 0))
    assert gravity(js.Scene(own), gravityMagnitude=3) == (0, 1, 0)


MOVING = """double3 xformOp:translate.timeSamples = {0: (0, 0, 0), 9: (1, 0, 0)}
uniform token[] xformOpOrder = ["xformOp:translate"]"""
UNSUPPORTED = {
    "physics:breakForce": joint("Fixed", "x", None, "/b", breakForce=100),
    "physxRigidBody:linearDamping": ball("x", physxRigidBody__linearDamping=2),
    "PhysxPhysicsGearJoint": prim("PhysxPhysicsGearJoint", "x"),
    "PhysxTendonAxisRootAPI": joint("Revolute", "x", None, "/b", apis="PhysxTendonAxisRootAPI:t"),
    "PhysxDeformableBodyAPI": prim("Mesh", "x", apis="PhysxDeformableBodyAPI", **CUBE),
    "BasisCurves": collider("BasisCurves", "x"),
    "MjcActuator": prim("MjcActuator", "x", mjc__target="/b"),
    "PointInstancer": prim("PointInstancer", "x", ball("grain"), prototypes="/x/grain"),
    "timeSamples": body("x", MOVING, kinematicEnabled=True),
}


@pytest.mark.parametrize("feature", UNSUPPORTED)
def test_what_cannot_be_simulated_is_refused_by_name_or_left_out_on_request(stage, feature):
    file = stage(ball("b"), UNSUPPORTED[feature])
    with pytest.raises(js.AssetError, match=rf"{feature} at '/x'.*ignore=\['{feature}'\]"):
        load(file)
    remarks = [remark.text for remark in load(file, ignore=[feature]).remarks]
    assert f"{feature}, as ignore= asks, at '/x'" in remarks


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (ball("x", mass=-1), "/x: physics:mass is -1, but cannot be negative"),
        (ball("x", mass="heavy"), "physics:mass is 'heavy', but must be a number"),
        (body("x", "rel physics:mass = </b>"), "physics:mass must be an attribute"),
        (ball("x", scale=(1, 0, 1)), "scale of zero"),
        (ball("x", diagonalInertia=(1, -1, 1)), "negative moment"),
        (body("x", collider("Plane")), "a Plane is endless"),
        (collider("Sphere", radius=1e20), r"reaches 1e\+20 m"),
        (collider("Sphere", radius=0), "radius is zero"),
        (collider("Mesh", **QUAD | {"faceVertexCounts": [5]}), "do not add up"),
        (collider("Mesh", approximation="tight", **CUBE), "Use one of 'none'"),
        (joint("Fixed", "x", "/b", "/c"), "names /c, which the stage lacks"),
        (joint("Fixed", "x", "/b", "/b/shape"), "joins /b to itself"),
        (joint("Distance", "x", None, "/b", minDistance=2, maxDistance=1), "is above"),
        (prim("Xform", "x", meta="references = @gone.usda@"), "not whole.*gone.usda"),
        (prim("Xform", "x", meta="payload = @omniverse://nucleus.invalid/a.usd@"), "not whole"),
        (prim("Xform", "x", meta="references = </nothing>"), "not whole.*nothing"),
        ("def Xform {", r"cannot be read as USD.*stage.usda:\d+"),
    ],
    ids=lambda value: value[:24] if "def " not in value else "",
)
def test_a_bad_stage_is_an_error_that_names_the_cause(stage, bad, message):
    with pytest.raises(js.AssetError, match=f"(?s){message}"):
        load(stage(ball("b"), bad))


def test_a_missing_file_matters_only_to_the_part_that_needs_it(stage, write):
    file = stage(ball("b"), prim("Xform", "x", meta="references = @gone.usda@"))
    assert len(load(file, prim_path="/b").links) == 1
    layered = text(ball("b")).replace("(", "(\nsubLayers = [@gone.usda@]", 1)
    with pytest.raises(js.AssetError, match=r"gone\.usda"):
        load(write(layered, "layered.usda"), prim_path="/b")


def test_what_usd_core_skips_is_not_passed_over(stage):
    with pytest.warns(js.JaxsimWarning, match="usd-core says.*xformOp:translate"):
        load(
            stage(
                body("b", 'uniform token[] xformOpOrder = ["xformOp:translate"]', collider("Cube"))
            )
        )


def test_a_file_that_was_mended_is_read_again(stage):
    with pytest.raises(js.AssetError) as held:  # its traceback keeps the stage open
        load(stage(ball("b", mass=-1)))
    assert load(stage(ball("b", mass=2))).links[0].mass == 2 and held


@pytest.mark.parametrize("material", [js.materials.Tool(), js.materials.MPM.Elastic()])
def test_a_stage_is_rigid_or_kinematic(stage, material):
    with pytest.raises(js.SceneError, match=r"Rigid\(\) or Kinematic\(\)"):
        load(stage(ball("b")), material)
    with pytest.raises(js.SceneError, match="Use add_entity"):
        js.Scene().add_stage(js.morphs.Sphere())


def test_without_usd_core_the_error_says_how_to_install_it(stage, monkeypatch):
    monkeypatch.setitem(sys.modules, "pxr", None)
    with pytest.raises(js.AssetError, match="pip install usd-core"):
        load(stage(ball("b")))


@pytest.mark.validate
def test_importing_jaxsim_leaves_usd_core_alone():
    code = "import sys, jaxsim; sys.exit('pxr' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


WHOLE = [
    usd.arm(usd.UNITS[1]),
    text(
        *parallelogram(lowerLimit=-30, apis="NewtonMimicAPI", newton__mimicJoint="/a"),
        prim("MjcActuator", "motor", mjc__target="/a", mjc__gear=[5, 0], mjc__ctrlRange__max=1),
        prim("PhysicsScene", "scene", apis="MjcSceneAPI", mjc__option__timestep=0.01),
        prim(
            "PhysicsCollisionGroup",
            "g",
            collection__colliders__includes="/bar",
            filteredGroups="/g",
        ),
    ),
    text(
        body(
            "a", collider("Mesh", "m", SUBSET, approximation="convexHull", scale=(1, 2, 3), **CUBE)
        ),
        body("b", collider("Cone", axis="X", radius=1, height=2), translate=(0, 0, 1)),
        prim("Mesh", "board", UV, apis="MaterialBindingAPI", material__binding="/wood", **QUAD),
        d6("j", "/a", "/b", rotX=None, rotY=(-9, 9), transZ=(0, 2)),
        joint("Distance", "rope", None, "/b", minDistance=0.5, maxDistance=2),
        joint("Spherical", "ball", None, "/a", coneAngle0Limit=20, coneAngle1Limit=30),
        MATERIALS,
    ),
]
NUMBERS = ["0", "-1", "nan", "inf", "-inf", "1e-30", "1e25", "3e38", "7"]
WORDS = {
    r"(?<![\w.])-?\d+\.?\d*(e-?\d+)?(?!\w)": NUMBERS,
    r"</[\w/]*>": ["</>", "</a>", "</bar>", "</arm/hand>", "</scene>", "</a.x>", "</none>"],
    r"(?<=def )\w+": ["Xform", "Mesh", "Plane", "Scope", "PhysicsJoint", "PhysicsDistanceJoint"],
    r"(?m)^(float|double|point3f|int|quatf|token)\S* (?P<name>\S+) = .*": [
        r'string \g<name> = "x"',
        r"float[] \g<name> = [1, 2]",
        r"float \g<name> = 2",
        r"rel \g<name> = </a>",
        r"asset \g<name> = @x@",
        "",
    ],
    r"(?m)^(rel|bool) (?P<name>\S+) = .*": [r"float \g<name> = 2", ""],
    r"(?m)^.+$": [""],
}


def _load_or_refuse(file):
    """Whatever loads must also be sound enough to be saved."""
    with warnings.catch_warnings(), contextlib.suppress(js.AssetError):
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", js.JaxsimWarning)
        for entity in js.Scene().add_stage(js.morphs.USD(file=file, decompose=False)):
            assert not re.search(r"\bnan\b", repr(entity.desc.body))


def _damaged(random):
    damaged = random.choice(WHOLE)
    for _ in range(random.randint(1, 3)):
        pattern = random.choice(list(WORDS))
        at = random.choice(list(re.finditer(pattern, damaged)))
        new = at.expand(random.choice(WORDS[pattern]))
        damaged = damaged[: at.start()] + new + damaged[at.end() :]
    return damaged


@pytest.mark.parametrize("count", [60, pytest.param(2000, marks=pytest.mark.validate)])
def test_a_damaged_stage_raises_nothing_but_asset_error(write, count):
    @settings(max_examples=count)
    @given(st.randoms(use_true_random=True))
    def check(random):
        _load_or_refuse(write(_damaged(random), "damaged.usda"))

    for whole in WHOLE:
        with warnings.catch_warnings(action="ignore"):
            assert load(write(whole, "whole.usda")).joints
    check()


def test_a_truncated_binary_stage_is_an_asset_error(write, tmp_path):
    binary = str(tmp_path / "whole.usdc")
    Sdf.Layer.FindOrOpen(write(WHOLE[0], "whole.usda")).Export(binary)
    data = Path(binary).read_bytes()
    for size in range(0, len(data) - 64, len(data) // 20):
        with pytest.raises(js.AssetError, match="cannot be read as USD"):
            load(write(data[:size], f"cut_{size}.usdc"))
