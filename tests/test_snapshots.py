"""Snapshots, pickles, user data, and the difference between two states."""

import copy
import io
import json
import pickle
import runpy

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import jaxsim as js

from .helpers import MODELS, fresh_step, playground, run


def pickled(value):
    return pickle.loads(pickle.dumps(value))


def plain(value):
    """For comparing: exact about types, NaN, signed zeros and the bits of arrays."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, np.ndarray):
        return value.dtype.name, value.shape, value.tobytes()
    return repr(value)


def test_equal_worlds_give_equal_bytes():
    (a, robot_a, _), (b, robot_b, ball_b) = playground(), playground()
    a.user_data.update(x=1, y=2), robot_a.links[0].user_data.update(k=0)
    robot_b.links[0].user_data.update(k=0), b.user_data.update(y=2, x=1)
    assert not ball_b.user_data
    b.register_pre_step_callback(lambda: None)
    b.snapshot()
    run(a, 5), run(b, 5)
    assert a.snapshot() == b.snapshot() and a.snapshot_json() == b.snapshot_json()
    seen = {b.snapshot()}
    for change in (
        b.step,
        lambda: ball_b.set_mass(3.0),
        lambda: b.reset(b.get_state()),
        lambda: b.user_data.update(x=2),
        lambda: (b.add_entity(js.morphs.Sphere(radius=0.1, pos=(3, 0, 1))), b.rebuild()),
    ):
        change()
        assert b.snapshot() not in seen
        seen.add(b.snapshot())


def test_a_copy_lives_its_own_life_and_has_no_callbacks(tmp_path):
    scene, robot, ball = playground()
    scene.register_pre_step_callback(lambda: True)
    recorder = scene.add_recorder(ball.get_pos, js.recorders.CSVFile(tmp_path / "a.csv"))
    other = copy.deepcopy(scene)
    other.step(), other.get_entity("ball").set_mass(9.0), other.user_data.update(a=1)
    assert other.get_time() > 0 == scene.get_time() and not other.recorders
    assert ball.get_mass() != 9 and not scene.user_data
    assert ball.get_mass(model=other.model) == 9  # a handle finds its entity in the copy
    twin = other.get_entity(uid=robot.uid)
    assert [(x.name, x.idx) for x in twin.links] == [(x.name, x.idx) for x in robot.links]
    assert (ball.idx, ball.base_link.idx) == (1, robot.n_links)
    recorder.stop()


def test_a_copy_can_be_changed_and_rebuilt():
    scene, _, ball = playground()
    scene.remove_entity(scene.add_entity(js.morphs.Sphere()))
    ball.set_mass(2.0), run(scene, 3)
    other = js.Scene.restore(scene.snapshot())
    for each in (scene, other):
        each.add_entity(js.morphs.Sphere(radius=0.1, pos=(3, 0, 1)))
        with pytest.raises(js.SceneError, match="rebuild"):
            each.snapshot()
        each.rebuild()
    assert other.snapshot() == scene.snapshot()
    other.remove_entity("hopper")
    assert other.options.sim.dt == js.options.SimOptions().dt != scene.options.sim.dt


def test_a_scene_that_is_not_built_or_is_empty():
    for scene in (playground(build=False)[0], js.Scene()):
        other = js.Scene.restore_json(pickled(scene).snapshot_json())
        assert not other.is_built and other.desc == scene.desc
        scene.build(n_envs=2)
        assert js.states_equal(pickled(scene).get_state(), scene.get_state())


@pytest.mark.parametrize("way", [pickled, copy.deepcopy])
def test_parts_are_copied_alone(way):
    scene, robot, ball = playground()
    run(scene, 3)
    for value in (ball.morph, robot.morph, js.materials.Rigid(rho=5), scene.options, scene.desc):
        assert way(value) == value and way(value).model_fields_set == value.model_fields_set
    link, joint = way(robot.links[2]), way(robot.joints[1])
    assert np.array_equal(link.get_pos(), robot.links[2].get_pos())
    assert np.array_equal(joint.get_qpos(), robot.joints[1].get_qpos())
    other, twin, part = way((scene, ball, robot.geoms[1]))
    assert twin is other.get_entity("ball") and part.entity.scene is other is not scene
    gradient = jax.tree.map(jnp.ones_like, js.partition(scene.get_state())[0])
    for tree in (gradient, ball.get_state(), jax.device_get(scene.get_state())):
        assert js.states_equal(way(tree), tree)
    state = scene.get_state()
    scene.remove_entity(ball)
    assert np.array_equal(way(ball).get_pos(state=state), ball.get_pos(state=state))


class Arena(js.Scene):
    def __init__(self, width):
        super().__init__()
        self.width, self.ball = width, self.add_entity(js.morphs.Sphere())


def test_a_subclass_keeps_its_attributes():
    other = pickled(Arena(3))
    assert type(other) is Arena and other.width == 3 and other.ball is other.entities[0]
    ball = pickled(Arena(3).ball)
    assert ball.scene.ball is ball


def test_float64_is_never_cast(tmp_path):
    with jax.enable_x64(True):
        scene, _, ball = playground()
        scene.save_checkpoint(tmp_path / "a.mcap")
        data, text = scene.snapshot(), scene.snapshot_json()
        state = js.state_to_bytes(scene.get_state())
        pickles = [
            pickle.dumps(x) for x in (scene, scene.model, scene.get_state(), ball.get_state())
        ]
    for load in (
        lambda: js.Scene.restore(data),
        lambda: js.Scene.restore_json(text),
        lambda: js.state_from_bytes(state),
        lambda: js.Scene.load_checkpoint(tmp_path / "a.mcap"),
        lambda: js.Scene.load_trajectory(tmp_path / "a.mcap"),
        lambda: playground()[0].restore_checkpoint(tmp_path / "a.mcap"),
        *(lambda p=p: pickle.loads(p) for p in pickles),
    ):
        with pytest.raises(js.SerializationError, match=r'float64.*js.init\(precision="64"\)'):
            load()
    data = playground()[0].snapshot()
    with jax.enable_x64(True):
        assert js.Scene.restore(data).snapshot() == data


def test_json_is_strict_and_readable_and_keeps_odd_numbers():
    scene, robot, ball = playground()
    odd = np.array([0x7FC00001, 0xFFC00000, 0x7FC00000, 0xFF800000, 0x80000000, 1], np.uint32)
    ball.control_dofs_force(odd.view(np.float32)), robot.control_actuators([0.1])
    text = scene.snapshot_json()
    document = json.loads(text, parse_constant=lambda word: pytest.fail(word))
    assert document["frames"]["rigid.ctrl"]["values"] == [0.1]
    assert js.Scene.restore_json(text).snapshot() == scene.snapshot()
    document["parameters"]["rigid.links.mass"]["values"][1] = -1
    with pytest.raises(js.SerializationError, match="mass must be non-negative"):
        js.Scene.restore_json(json.dumps(document))


ARRAYS = hnp.arrays(
    st.sampled_from(["bool", "int8", "uint64", "float16", "float32", "float64"]),
    hnp.array_shapes(min_dims=0, min_side=0, max_side=3),
)
KEYS = st.text(max_size=4) | st.sampled_from(["$array", "$$float", "$type", "$", "\ud800"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | KEYS | ARRAYS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@given(st.dictionaries(KEYS, VALUES, max_size=3))
def test_any_user_data_comes_back_exactly(values):
    scene = js.Scene()
    scene.user_data = values
    for other in (js.Scene.restore(scene.snapshot()), js.Scene.restore_json(scene.snapshot_json())):
        assert plain(dict(other.user_data)) == plain(values)


def test_user_data_survives_everywhere_and_compiles_nothing(tmp_path):
    def owners(scene):
        robot = scene.get_entity("hopper")
        return [scene, robot, robot.links[1], robot.joints[1], robot.geoms[1], robot.vgeoms[1]]

    scene, step = playground()[0], fresh_step()
    step(scene.model, scene.get_state())
    for i, owner in enumerate(owners(scene)):
        owner.user_data["i"] = i
        owner.user_data.setdefault("list", []).append(jnp.arange(i))
    scene.rebuild(), scene.reset(), step(scene.model, scene.get_state())
    assert step._cache_size() == 1
    scene.export(tmp_path / "a.mcap"), scene.save_checkpoint(tmp_path / "b.mcap")
    scene.export_script(tmp_path / "a.py")
    restored, _, ball = playground()
    ball.user_data["old"] = 1
    restored.restore_checkpoint(tmp_path / "b.mcap")
    assert not ball.user_data
    scripted = runpy.run_path(str(tmp_path / "a.py"))["scene"]
    for other in (js.Scene.load(tmp_path / "a.mcap"), restored, scripted, pickled(scene)):
        for i, owner in enumerate(owners(other)):
            assert owner.user_data["i"] == i and list(owner.user_data["list"][0]) == list(range(i))


def test_user_data_refuses_what_cannot_be_saved():
    scene, _, ball = playground(build=False)
    loop = []
    loop.append(loop)
    for value in (len, {1: 2}, [b"x"], np.array(["a"]), jax.random.key(0), loop, 1j):
        with pytest.raises(js.SceneError, match="user_data"):
            ball.user_data.update(fine=1, bad=value)
    with pytest.raises(js.SceneError, match="must be strings"):
        ball.user_data[0] = 1
    with pytest.raises(js.SceneError, match="traced"):
        jax.jit(lambda x: ball.user_data.update(x=x))(1.0)
    assert not ball.user_data
    ball.user_data["later"] = later = []
    later.append(object())
    with pytest.raises(js.SerializationError, match=r"'ball'.*\['later'\]\[0\]"):
        scene.snapshot()


def test_state_diff_names_the_entity_the_field_and_the_amount():
    scene, _, ball = playground(n_envs=3)
    model, start = scene.model, scene.get_state()
    assert not js.state_diff(start, start) and "equal" in str(js.state_diff(start, start))
    moved = ball.set_qvel([0.25, 0.5], [0, 1], envs_idx=[2], state=start)
    assert js.state_diff(start, moved) == [("ball", "qvel", 0.5, 2, (2,), "")]
    assert "'ball' qvel" in str(js.state_diff(start, moved))
    for value, gap in ((-0.0, 0), (np.nan, np.inf)):
        [found] = js.state_diff(start, ball.set_qvel(value, [0], state=start))
        assert (found.max_abs, found.count) == (gap, 3)
    assert [d.field for d in js.state_diff(model, ball.set_friction(2.0, model=model))] == [
        "geoms.friction"
    ]
    assert all("shapes" in d.note for d in js.state_diff(start, js.take(start, 0)))
    scene.remove_entity("hopper")
    assert str(js.state_diff(start, scene.rebuild()[1])) == "'hopper': is only in the first"


def test_each_loader_says_what_it_was_given(tmp_path):
    scene = playground()[0]
    state, exported = js.state_to_bytes(scene.get_state()), io.BytesIO()
    scene.export(exported)
    for call, words in (
        (lambda: js.Scene.restore("a.mcap"), "load_checkpoint"),
        (lambda: js.Scene.restore(b""), "is empty"),
        (lambda: js.Scene.restore(state), "state_from_bytes"),
        (lambda: js.Scene.restore(scene.snapshot_json().encode()), "restore_json"),
        (lambda: js.Scene.restore_json("{"), "not JSON"),
        (lambda: js.Scene.restore_json("[1]"), "not a jaxsim snapshot"),
        (lambda: js.Scene.restore_json("[" * 100_000), "invalid|not JSON"),
        (lambda: js.Scene.load(state), "BytesIO"),
        (lambda: js.Scene.load(io.StringIO()), "binary"),
        (lambda: js.Scene.load(tmp_path), "cannot be read"),
        (lambda: js.Scene.load(tmp_path / "none"), "No such file"),
        (lambda: js.Scene.load(MODELS / "hopper.xml"), "not a jaxsim file"),
        (lambda: js.Scene.load_checkpoint(io.BytesIO(exported.getvalue())), r"Scene\.load\."),
        (lambda: js.state_to_bytes(scene), "SimState"),
        (lambda: js.state_to_bytes(js.partition(scene.get_state())[0]), "whole"),
        (lambda: jax.jit(js.state_to_bytes)(scene.get_state()), "outside jit"),
    ):
        with pytest.raises(js.SerializationError, match=words):
            call()
