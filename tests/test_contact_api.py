"""Reading contacts, filters, variants, and gradients before touch."""

import pickle
import runpy

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxsim as js

from .helpers import MODELS, built, long, robot_data_file, run, scene_of

G = 9.81
Plane, Sphere, Box = js.morphs.Plane, js.morphs.Sphere, js.morphs.Box
Rigid = js.materials.Rigid


def two_cubes(**options):
    cubes = [Box(size=(0.1, 0.1, 0.1), pos=(0.01 * k, 0, 0.05 + 0.11 * k)) for k in range(2)]
    return built((Plane(),), *((cube,) for cube in cubes), **options)


def test_contacts_are_read_from_the_side_of_the_entity():
    scene, floor, lower, upper = two_cubes()
    falling = run(scene, 1)
    assert not upper.get_contacts()["valid_mask"].any()
    run(scene, 50)
    found = lower.get_contacts(with_entity=upper)
    own = {name: np.asarray(column)[found["valid_mask"]] for name, column in found.items()}
    assert set(own["link_a"]) == {lower.base_link.idx} and set(own["geom_b"]) == {
        upper.geoms[0].idx
    }
    corners = sorted(map(tuple, own["position"].round(3).tolist()))
    np.testing.assert_allclose(corners, [(x, y, 0.1) for x in (-0.04, 0.05) for y in (-0.05, 0.05)])
    np.testing.assert_allclose(own["normal"], [[0, 0, -1]] * 4, atol=1e-4)
    assert own["penetration"].min() > 0 and own["penetration"].max() < 1e-4
    np.testing.assert_allclose(own["force_a"].sum(0), [0, 0, -G], atol=1e-3)
    np.testing.assert_allclose(
        np.cross(own["position"], own["force_b"]).sum(0), [0, -0.01 * G, 0], atol=1e-3
    )
    assert (found["link_b"][~found["valid_mask"]] == -1).all()
    assert lower.get_contacts()["valid_mask"].sum() == 8
    assert not floor.get_contacts(upper)["valid_mask"].any()
    np.testing.assert_allclose(floor.get_links_net_contact_force(), [[0, 0, -2 * G]], atol=1e-3)

    began, ended = lower.get_contact_changes(falling)
    assert began.tolist() == [[False, False, True]] and not ended.any()
    back = upper.get_contact_changes(scene.get_state(), lower, state=falling, model=scene.model)
    assert back.ended.tolist() == [[True]] and not back.began.any()
    with pytest.raises(js.SceneError, match="with_entity takes a rigid entity"):
        lower.get_contacts("floor")


@pytest.mark.validate
def test_contact_forces_of_a_stack_of_batches_have_gradients():
    scene, _, ball = built((Plane(),), (Sphere(radius=0.1, pos=(0, 0, 0.1)),), n_envs=2)

    def supports(masses):
        model = ball.set_mass(masses, model=scene.model)
        _, states = js.rollout(model, scene.get_state(), n_steps=6, observe=lambda _, state: state)
        forces = ball.get_links_net_contact_force(envs_idx=[1], state=states, model=model)
        assert forces.shape == (6, 1, 1, 3)
        return forces[-1, 0, 0, 2]

    np.testing.assert_allclose(
        jax.jit(jax.grad(supports))(jnp.array([1.0, 2.0])), [0, G], atol=1e-3
    )


def test_a_scene_where_nothing_can_touch_has_no_contacts():
    _, ball = scene_of(Sphere(), n_envs=2)
    assert ball.get_contacts()["position"].shape == (2, 0, 3)
    assert np.array_equal(ball.get_links_net_contact_force(), np.zeros((2, 1, 3)))


def test_links_that_overlap_as_a_robot_starts_do_not_collide_unless_asked(write):
    link = '<link name="{}"><collision><origin xyz="{} 0 0"/><geometry><box size=".2 .1 .1"/></geometry></collision><inertial><mass value="1"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial></link>'  # noqa: E501
    joint = '<joint name="{1}" type="continuous"><parent link="{0}"/><child link="{1}"/></joint>'
    links = "".join(map(link.format, "abcd", (0, 1, 0.15, 0.35)))
    joints = "".join(map(joint.format, "abc", "bcd"))
    robot = js.morphs.URDF(file=write(f'<robot name="r">{links}{joints}</robot>', "r.urdf"))
    assert scene_of(robot)[0].model.rigid.structure.pairs == ((0, 3), (1, 3))
    assert (0, 2) in scene_of(robot, enable_neutral_collision=True)[0].model.rigid.structure.pairs
    links = "".join(map(link.format, "abcd", (0, 1, -0.85, -0.65)))
    for kind, collide in (("revolute", True), ("prismatic", False)):
        limit = f'"{kind}"><origin xyz="1 0 0"/><axis xyz="0 1 0"/><limit lower="0" upper="1"/>'
        parting = joints.replace('"c" type="continuous">', f'"c" type={limit}')
        robot = js.morphs.URDF(file=write(f'<robot name="r">{links}{parting}</robot>', "s.urdf"))
        assert ((0, 2) in scene_of(robot)[0].model.rigid.structure.pairs) == collide


VARIANTS = [
    Sphere(radius=0.05, pos=(0, 0, 0.1)),
    Box(size=(0.1, 0.1, 0.04), pos=(1, 0, 0.1)),
    js.morphs.Capsule(radius=0.03, height=0.1, pos=(2, 0, 0.1), euler=(0, 90, 0)),
]
MASSES = np.array([4 / 3 * np.pi * 0.125, 0.4, np.pi * 0.9 * 0.14])


@pytest.mark.validate
def test_each_environment_gets_one_variant(tmp_path):
    scene, _, thing = built((Plane(),), (VARIANTS,), n_envs=7)
    which = [0, 0, 0, 1, 1, 2, 2]
    assert thing.variants_idx.tolist() == which
    np.testing.assert_allclose(thing.get_mass(), MASSES[which], rtol=1e-6)
    run(scene, 60)
    rest = np.array([(0, 0, 0.05), (1, 0, 0.02), (2, 0, 0.03)])
    np.testing.assert_allclose(thing.get_pos(), rest[which], atol=1e-4)

    scene.export_script(tmp_path / "a.py")
    scripted = runpy.run_path(str(tmp_path / "a.py"))["scene"]
    for copy in (pickle.loads(pickle.dumps(scene)), scripted):
        assert js.states_equal(
            js.step(copy.model, copy.get_state()), js.step(scene.model, scene.get_state())
        )
    thing.geoms[0].set_size([0.1])
    np.testing.assert_allclose(thing.get_mass(), (MASSES * [8, 1, 1])[which], rtol=1e-5)
    thing.set_mass(5.0, envs_idx=[6])
    scene.add_entity(VARIANTS[:2], name="more")
    with pytest.warns(js.JaxsimWarning, match="deep within each other"):
        scene.rebuild()
    assert thing.get_mass()[6] == 5 and scene.get_entity("more").get_pos()[6, 0] == 1


def test_variants_are_dealt_again_for_another_batch():
    with pytest.warns(js.JaxsimWarning, match="3 variants, so with 2"):
        scene, thing = scene_of(VARIANTS, n_envs=2)
    for n_envs, which in ((3, [0, 1, 2]), (0, 0)):
        scene.build(n_envs=n_envs)
        np.testing.assert_allclose(thing.get_mass(), MASSES[which], rtol=1e-6)


@pytest.mark.parametrize(
    ("morphs", "message"),
    [
        ([Sphere(), Sphere(fixed=True)], "Variant 1 .* differs from the first in fixed"),
        ([Sphere(), Sphere(contype=2)], "differs from the first in contype"),
        ([Sphere(), js.morphs.MJCF(file=MODELS / "hopper.xml")], "must be one link"),
        ([Plane(), Plane()], "is ground"),
        ([Sphere(), "ball"], "morph must be one of"),
        ([], "morph must be one of"),
    ],
)
def test_variants_that_do_not_fit_are_refused(morphs, message):
    with pytest.raises(js.SceneError, match=message):
        js.Scene().add_entity(morphs)


@pytest.mark.parametrize(
    ("options", "material", "message"),
    [
        ({"cone": "elliptic"}, None, r'"coulomb" .* lacks RigidOptions\(cone=\).*"mujoco"'),
        ({"integrator": "rk4"}, None, r'"coulomb" .* lacks contact under .*rk4'),
        ({"contact_model": "mujoco", "friction_passes": 4}, None, "lacks .*friction_passes"),
        ({"contact_model": "mujoco"}, Rigid(restitution=0.5), 'restitution .*"coulomb"'),
    ],
)
def test_a_law_refuses_what_it_lacks(options, material, message):
    with pytest.raises(js.SceneError, match=message):
        scene_of(Plane(), Sphere(), material=material, **options)


def test_a_surface_parameter_that_the_scene_lacks_says_how_to_get_it():
    _, ball = scene_of(Sphere())
    with pytest.raises(js.SceneError, match=r"no restitution.*Rigid\(restitution=\)"):
        ball.set_restitution(0.5)
    _, ball = scene_of(Sphere(), material=Rigid(restitution=0, torsional_friction=0.01))
    ball.set_torsional_friction(0.02)
    assert ball.get_torsional_friction() == pytest.approx(0.02)
    with pytest.raises(js.SceneError, match="at most 1"):
        ball.set_restitution(1.5)


def test_the_law_follows_the_files_of_the_scene():
    scene = js.Scene()
    scene.add_entity(js.morphs.URDF(file=robot_data_file("panda"), visualization=False))
    assert scene.options.rigid.contact_model == "coulomb"
    scene.add_entity(js.morphs.MJCF(file=MODELS / "hopper.xml"))
    assert scene.options.rigid.contact_model == "mujoco"


@pytest.mark.validate
@pytest.mark.parametrize("law", ["coulomb", "mujoco"])
def test_a_gradient_reaches_across_a_gap_and_the_motion_is_unchanged(law):
    balls = [(Sphere(radius=0.1, pos=(x, 0, 0.1)),) for x in (0, 0.3, 1.5)]
    scenes = [
        built((Plane(),), *balls, rigid={"contact_model": law, "gradient_reach": reach})
        for reach in (None, 0.2)
    ]
    for scene, _, first, *_ in scenes:
        first.set_qvel([2, 0.2, 0, 0, 0, 0])
        run(scene, 40)
    assert scenes[0][3].get_vel()[0] > 0.1
    assert js.states_equal(*(scene.get_state() for scene, *_ in scenes))

    scene, _, first, near, far = scenes[1]
    scene.reset()

    def ends(speed):
        state = first.set_qvel(jnp.zeros(6).at[0].set(speed), state=scene.get_state())
        final, _ = js.rollout(scene.model, state, n_steps=30)
        return jnp.array([ball.get_pos(state=final)[0] for ball in (first, near, far)])

    values, slopes = jax.jvp(ends, (0.0,), (1.0,))
    np.testing.assert_allclose(values, [0, 0.3, 1.5], atol=1e-6)
    assert 0.1 * slopes[0] < slopes[1] < slopes[0] and slopes[2] == 0


@pytest.mark.parametrize("law", [long("coulomb"), "mujoco"])
def test_a_long_buffer_carries_the_weight_with_few_contacts_and_with_many(write, law):
    """A ladder of 70 balls on two rails, which has 6 of them on the floor, or turned over, 64."""
    balls = [(0.1 * (k // 2), 0.2 * (k % 2), 0.1) for k in range(64)]
    balls += [(x, y, -0.1) for x in (0, 1.55, 3.1) for y in (0, 0.2)]
    geoms = "".join(f'<geom size=".04" pos="{x} {y} {z}" mass=".1"/>' for x, y, z in balls)
    path = write(f"""<mujoco><worldbody>
      <body pos="0 0 .14"><freejoint/>{geoms}</body></worldbody></mujoco>""")
    options = {"n_envs": 2, "contact_model": law, "max_contacts": 70}
    scene, world = scene_of(Plane(), js.morphs.MJCF(file=path), **options)
    world.set_qpos(np.array([[0, 0, 0.14, 1, 0, 0, 0], [0, 0, 0.14, 0, 1, 0, 0]]))
    run(scene, 150)
    np.testing.assert_allclose(world.get_qpos()[:, 2], 0.14, atol=1e-3)
    contacts = world.get_contacts()
    assert contacts["valid_mask"].sum(axis=1).tolist() == [6, 64]
    np.testing.assert_allclose(contacts["force_a"].sum(axis=1), [[0, 0, 7 * G]] * 2, atol=0.05)
