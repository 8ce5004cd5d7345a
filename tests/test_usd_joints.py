"""The joints, drives, loops and filters of USD stages. Nothing here compiles."""

import math

import mujoco
import numpy as np
import pytest

import jaxsim as js
from jaxsim.build.collision_pairs import find_pairs

from . import usd_stages as usd
from .test_usd_bodies import close
from .test_usd_bodies import stage as stage
from .usd_stages import ball, body, collider, d6, joint, load, matrix, poses, prim, quat

RAD = math.pi / 180


def kinds(found):
    return [(own.name, own.type.name) for own in found.joints]


@pytest.mark.parametrize("units", usd.UNITS, ids=str)
def test_an_arm_in_any_units_is_the_arm_that_mujoco_compiles(write, units):
    scene = js.Scene()
    found = scene.add_entity(js.morphs.USD(file=write(usd.arm(units), "arm.usda"))).desc.body
    m = mujoco.MjModel.from_xml_string(usd.ARM_MJCF)
    d = mujoco.MjData(m)
    d.qpos = (0.3, -0.8, 0.1)
    mujoco.mj_forward(m, d)
    placed = poses(found, **dict(zip(("shoulder", "elbow", "wrist"), d.qpos)))
    for b, link in enumerate(found.links, 1):
        (pos, turn), axes = placed[link.name], d.ximat[b].reshape(3, 3)
        assert link.name == m.body(b).name
        close(link.mass, m.body_mass[b])
        close(pos + turn @ link.com, d.xipos[b])
        close(turn @ link.inertia @ turn.T, axes @ np.diag(m.body_inertia[b]) @ axes.T)
    for j in (0, 2):
        own = found.joints[j]
        close(own.limit, m.jnt_range[j])
        close(own.armature, m.dof_armature[j])
        close(own.drive.kp, m.jnt_stiffness[j])
        close(own.drive.kv, m.dof_damping[j])
        close(own.drive.target, m.qpos_spring[j])
    close([own.start for own in found.joints], np.zeros(3))
    close(scene.options.sim.gravity, m.opt.gravity)
    assert scene.options.sim.dt == m.opt.timestep and found.remarks == ()


@pytest.mark.parametrize("first", ["/a", "/b"])
@pytest.mark.parametrize("middle", [(-80, 80), (-120, 120)])
def test_a_d6_joint_starts_where_its_bodies_are(stage, first, middle):
    """Whichever body comes first, and whichever hinge is in the middle."""
    turn, pos = quat("XYZ", (25, -40, 15)), (0.3, 0, -0.2)
    ranges = {"transX": None, "transZ": (-1, 1), "rotX": None, "rotY": middle, "rotZ": (-60, 60)}
    own = d6("j", "/a", "/b", **ranges)
    root = {name: "ArticulationRoot" * (first == f"/{name}") for name in "ab"}
    found = load(stage(ball("a", root["a"]), ball("b", root["b"], translate=pos, orient=turn), own))
    assert found.links[0].name == first[1:] and found.joints[0].name == "root_joint"
    close(poses(found)["b"][0] - poses(found)["a"][0], pos)
    close(poses(found)["a"][1].T @ poses(found)["b"][1], matrix(turn))
    starts = {own.name: own.start for own in found.joints}
    close([starts["j_transX"], starts["j_transZ"]], (0.3, -0.2))
    hinges = [name for name, kind in kinds(found) if kind == "HINGE"]
    assert hinges[1] == ("j_rotY" if middle[1] < 90 else "j_rotZ")
    if middle[1] < 90:
        close([starts[f"j_rot{k}"] for k in "XYZ"], np.radians((25, -40, 15)))


def test_a_d6_joint_is_the_simplest_joint_that_it_can_be(stage):
    def of(**ranges):
        return kinds(load(stage(ball("b"), d6("j", None, "/b", **ranges))))

    turns, slides = (dict.fromkeys(word + k for k in "XYZ") for word in ("rot", "trans"))
    assert of() == []
    assert of(rotY=(-5, 5), transX=(0, 0)) == [("j", "HINGE")]
    assert of(**turns) == [("j", "BALL")]
    assert of(**turns, **slides) == [("root_joint", "FREE")]


def test_a_joint_state_beats_the_pose_and_a_limit_beats_both(stage):
    def start(**values):
        hinge = joint("Revolute", "j", None, "/b", axis="Z", **values)
        return load(stage(ball("b", rotateXYZ=(0, 0, -100)), hinge)).joints[0].start / RAD

    close(start(), -100)
    close(start(lowerLimit=0, upperLimit=300), 260)
    close(start(state__angular__physics__position=15), 15)
    with pytest.warns(js.JaxsimWarning, match="beyond a limit"):
        close(start(lowerLimit=-30, upperLimit=30), -30)


def test_joint_frames_follow_the_scale_of_their_bodies(stage):
    hinge = joint("Revolute", "j", "/a", "/b", localPos0=(1, 0, 0), localPos1=(0, 0, -1))
    found = load(
        stage(ball("a", scale=(2, 2, 2)), ball("b", scale=(3, 3, 3), translate=(2, 0, 3)), hinge)
    )
    close([found.links[1].pos, found.joints[1].anchor], [(2, 0, 3), (0, 0, -3)])


def test_a_body_that_is_off_its_joint_is_moved_but_one_fixed_to_the_world_stays(stage):
    far = ball("b", translate=(1, 2, 3))
    close(load(stage(far, joint("Fixed", "j", None, "/b"))).links[0].pos, (1, 2, 3))
    with pytest.warns(js.JaxsimWarning, match="not where its joint holds it"):
        close(load(stage(far, joint("Revolute", "j", None, "/b"))).links[0].pos, (0, 0, 0))


def test_cone_limits(stage):
    def of(first, second):
        own = joint("Spherical", "j", None, "/b", coneAngle0Limit=first, coneAngle1Limit=second)
        with pytest.warns(js.JaxsimWarning, match="cone limit"):
            return load(stage(ball("b"), own)).joints

    close(of(30, 30)[0].limit, (0, 30 * RAD))
    limits = {own.axis: own.limit[1] / RAD for own in of(20, 50)}
    assert limits == pytest.approx({(0, 0, 1): 20, (0, 1, 0): 50, (1, 0, 0): math.inf})


def _driven(stage, **values):
    values = {f"drive__angular__physics__{name}": value for name, value in values.items()}
    hinge = joint("Revolute", "j", None, "/b", localPos1=(0, -1, 0), apis="Drive:angular", **values)
    return load(stage(ball("b", translate=(0, 1, 0)), hinge)).joints[0]


def test_a_drive_gives_the_force_of_the_schema(stage):
    own = _driven(stage, stiffness=2, damping=3, targetPosition=10, targetVelocity=4, maxForce=7)
    q, v = 5, 6  # in degrees
    force = own.drive.kp * (own.drive.target - q * RAD) - own.drive.kv * v * RAD
    close(force, 2 * (10 - q) + 3 * (4 - v))
    assert own.force_range == (-7, 7)
    drive = _driven(stage, damping=3, targetVelocity=4).drive
    assert drive.mode == "velocity" and drive.kv * drive.target == pytest.approx(12)
    assert _driven(stage, maxForce=7).drive is None
    with pytest.warns(js.JaxsimWarning, match="acceleration drive"):
        close(_driven(stage, type="acceleration", stiffness=100).drive.kp, 100 * 1.004)


def test_a_drive_without_its_schema_is_off_and_says_so(stage):
    hinge = joint("Revolute", "j", None, "/b", drive__angular__physics__stiffness=5)
    with pytest.warns(js.JaxsimWarning, match="not in the prim's apiSchemas"):
        assert load(stage(ball("b"), hinge)).joints[0].drive is None


@pytest.mark.parametrize(
    "mimic",
    [
        {
            "apis": "PhysxMimicJointAPI:rotX",
            "physxMimicJoint__rotX__referenceJoint": "/i",
            "physxMimicJoint__rotX__gearing": 2,
            "physxMimicJoint__rotX__offset": -10,
        },
        {
            "apis": "NewtonMimicAPI",
            "newton__mimicJoint": "/i",
            "newton__mimicCoef0": 10,
            "newton__mimicCoef1": -2,
        },
        {
            "apis": "MjcEqualityJointAPI",
            "mjc__target": "/i",
            "mjc__coef0": 10 * RAD,
            "mjc__coef1": -2,
        },
    ],
    ids=lambda own: own["apis"],
)
def test_each_engines_mimic_joint_is_a_coupling(stage, mimic):
    hinges = joint("Revolute", "i", None, "/a"), joint("Revolute", "j", None, "/b", **mimic)
    file = stage(ball("a"), ball("b", rotateXYZ=(10, 0, 0)), *hinges)
    (entity,) = js.Scene().add_stage(js.morphs.USD(file=file))
    (coupling,) = entity.desc.body.couplings
    assert (coupling.follower, coupling.leader) == (1, 0)
    close(coupling.coefficients, (10 * RAD, -2, 0, 0, 0))


def test_mujocos_joints_act_in_series_and_keep_their_parameters(stage):
    own = {"apis": "MjcJointAPI", "mjc__damping": 2, "mjc__stiffness": 3, "mjc__springref": 90}
    scene = js.Scene()
    file = stage(
        ball("b"),
        joint("Revolute", "x", None, "/b", **own),
        joint("Revolute", "y", None, "/b", axis="Y", **own),
        prim("MjcActuator", "motor", mjc__target="/y", mjc__gear=[50], mjc__ctrlRange__max=1),
        prim("PhysicsScene", "scene", apis="MjcSceneAPI"),
    )
    found = scene.add_entity(js.morphs.USD(file=file)).desc.body
    assert kinds(found) == [("x", "HINGE"), ("y", "HINGE")] and not found.welds
    hinge, (motor,) = found.joints[1], found.actuators
    close((hinge.damping, hinge.stiffness, hinge.spring_reference), (2, 3, math.pi / 2))
    assert (motor.joint, motor.gear[0], motor.ctrl_range) == (1, 50, (0, 1))
    assert (scene.options.rigid.contact_model, scene.options.sim.dt) == ("mujoco", 0.002)


def parallelogram(closer="Revolute", **values):
    """Two cranks of 1 m hang from the world, 2 m apart, and carry a bar. Each part is 1 kg."""
    about = {"axis": "Y"}
    return [
        ball("left", translate=(-1, 0, -0.5)),
        ball("right", translate=(1, 0, -0.5)),
        ball("bar", translate=(0, 0, -1)),
        joint("Revolute", "a", None, "/left", localPos0=(-1, 0, 0), localPos1=(0, 0, 0.5), **about),
        joint(
            closer,
            "b",
            "/left",
            "/bar",
            localPos0=(0, 0, -0.5),
            localPos1=(-1, 0, 0),
            excludeFromArticulation=True,
            **about,
            **values,
        ),
        joint(
            "Revolute", "c", "/bar", "/right", localPos0=(1, 0, 0), localPos1=(0, 0, -0.5), **about
        ),
        joint("Revolute", "d", "/right", None, localPos0=(0, 0, 0.5), localPos1=(1, 0, 0), **about),
    ]


@pytest.mark.parametrize(
    ("closer", "values", "welds", "joints"),
    [
        ("Revolute", {}, [False, False], "acd"),
        ("Spherical", {}, [False], "acd"),
        ("Revolute", {"lowerLimit": -30}, [True], "abcd"),
    ],
)
def test_a_loop_is_cut_at_the_excluded_joint(stage, closer, values, welds, joints):
    found = load(stage(*parallelogram(closer, **values)))
    assert sorted(own.name for own in found.joints) == list(joints)
    assert [weld.torque_scale > 0 for weld in found.welds] == welds
    assert found.links[found.base].name == "ground"
    close(sum(link.mass for link in found.links), 3)
    swung = list(poses(found, a=0.4, b=-0.4, c=0.4, d=-0.4).values())
    for weld in found.welds:
        (p, r), (q, s) = swung[weld.first], swung[weld.second]
        close(p + r @ weld.first_pos, q + s @ weld.second_pos)


def test_a_distance_joint_is_a_tendon_and_leaves_its_body_free(stage):
    rope = joint("Distance", "rope", None, "/b", localPos0=(0, 0, 50), maxDistance=80)
    found = load(stage(ball("b"), rope, metre=0.01))
    assert kinds(found) == [("root_joint", "FREE")] and found.tendons[0].limit == (-math.inf, 0.8)
    ends = [(found.links[site.link].name, site.pos) for site in found.sites]
    assert ends == [("ground", (0, 0, 0.5)), ("b", (0, 0, 0))]


def test_an_excluded_joint_that_closes_no_loop_is_a_joint_and_a_disabled_one_is_none(stage):
    def of(**values):
        return load(stage(ball("a"), ball("b"), joint("Revolute", "j", "/a", "/b", **values)))

    assert kinds(of(excludeFromArticulation=True)) == [("root_joint", "FREE"), ("j", "HINGE")]
    assert [kind for _, kind in kinds(of(jointEnabled=False))] == ["FREE", "FREE"]


def touching(file):
    """The pairs of shapes that can meet, each by the first letter of its name."""
    found = []
    for add in (js.Scene.add_entity, js.Scene.add_stage):
        add(scene := js.Scene(), js.morphs.USD(file=file))
        pairs = find_pairs([entity.desc for entity in scene.entities], scene.options.rigid)
        found.append({"".join(sorted(own.geom.name[0] for own in pair)) for pair in pairs})
    assert found[0] == found[1]
    return " ".join(sorted(found[0]))


def _three(**filters):
    """A body with shapes a and b, one with c, and a static d."""
    own = {name: {"apis": "FilteredPairs", "filteredPairs": to} for name, to in filters.items()}
    a, b, c, d = (collider("Cube", name, **own.get(name, {})) for name in "abcd")
    return body("p", a, b, **own.get("p", {})), body("q", c), d


def _group(name, members, **values):
    return prim("PhysicsCollisionGroup", name, collection__colliders__includes=members, **values)


def test_filtered_pairs_and_groups_keep_exactly_their_shapes_apart(stage):
    assert touching(stage(*_three())) == "ac ad bc bd cd"
    assert touching(stage(*_three(p="/q"))) == "ad bd cd"
    assert touching(stage(*_three(a="/q", d="/p/b"))) == "ad bc cd"
    rest = _group("h", "/d")
    assert touching(stage(*_three(), _group("g", "/p", filteredGroups="/h"), rest)) == "ac bc cd"
    only = _group("g", "/p/a", filteredGroups="/h", invertFilteredGroups=True)
    assert touching(stage(*_three(), only, rest)) == "ad bc bd cd"
    merged = (
        _group("g", "/p/a", filteredGroups="/h", mergeGroup="m"),
        _group("k", "/q", mergeGroup="m"),
    )
    assert touching(stage(*_three(), *merged, rest)) == "ac bc bd"


def test_mujocos_masks_keep_shapes_apart(stage):
    masks = {"a": (1, 1), "b": (2, 2), "c": (0, 3), "d": (0, 0)}
    shapes = {
        k: collider("Cube", k, mjc__contype=t, mjc__conaffinity=a) for k, (t, a) in masks.items()
    }
    assert touching(stage(*(body(name, shape) for name, shape in shapes.items()))) == "ac bc"


def test_joints_and_articulations_keep_their_bodies_apart(stage):
    hinge = joint("Revolute", "j", "/d", "/q")
    assert touching(stage(*_three(), hinge)) == "ac ad bc bd"
    chain = [body(name, collider("Cube", name)) for name in "abc"]
    chain += [joint("Revolute", a + b, f"/r/{a}", f"/r/{b}") for a, b in ("ab", "bc")]
    for allowed, pairs in ((True, "ac"), (False, "")):
        flag = {"physxArticulation__enabledSelfCollisions": allowed}
        assert touching(stage(prim("Xform", "r", *chain, apis="ArticulationRoot", **flag))) == pairs
