"""Every solver goes through every format unchanged. Nothing here names one."""

import copy
import io
import pickle
import runpy
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxsim as js
from jaxsim.__main__ import main
from jaxsim.io.container import FORMAT
from jaxsim.sim.solvers import SOLVERS

from .contract_cases import CASES, N, Subject, inputs
from .helpers import assert_close, fresh_step, output_of

RELEASED = Path(__file__).parent / "formats"


def lived_in(case, n_envs=0):
    """In contact, with a changed parameter, an initial state of its own, and user data."""
    s = Subject(case, n_envs)
    s.scene.reset(s.varied() if n_envs else s.advance(s.start, inputs(3)))
    gravity = np.outer(np.linspace(9, 11, N), [0, 0, -1]) if n_envs else (0, 0, -9)
    s.scene.model = s.model.replace(gravity=gravity)
    for _ in range(10):
        s.scene.step()
    s.entity.user_data["note"] = {"weights": np.arange(3.0), "label": "a"}
    return s


def through_checkpoint(scene, folder):
    scene.save_checkpoint(folder / "a.mcap")
    return js.Scene.load_checkpoint(folder / "a.mcap")


def through_script(scene, folder):
    scene.export_script(folder / "a.py")
    return runpy.run_path(str(folder / "a.py"))["scene"]


def through_recording(scene, folder):
    scene.start_recording(js.recorders.TrajectoryFile(folder / "a.mcap")).stop()
    return js.Scene.load_trajectory(folder / "a.mcap").scene


WAYS = {
    "bytes": lambda scene, _: js.Scene.restore(scene.snapshot()),
    "json": lambda scene, _: js.Scene.restore_json(scene.snapshot_json()),
    "pickle": lambda scene, _: pickle.loads(pickle.dumps(scene)),
    "deepcopy": lambda scene, _: copy.deepcopy(scene),
    "checkpoint": through_checkpoint,
    "recording": through_recording,
    "script": through_script,
}


@pytest.mark.parametrize("n_envs", [0, pytest.param(N, marks=pytest.mark.thorough)])
def test_a_copy_is_the_same_world(case, precision, n_envs, tmp_path, monkeypatch):
    monkeypatch.setattr(js, "init", lambda **_: None)  # a script's call would outlast this test
    s = lived_in(case, n_envs)
    scene, step = s.scene, fresh_step()
    ahead = step(scene.model, scene.get_state())
    for name, way in WAYS.items():
        other = way(scene, tmp_path)
        assert not js.state_diff(other.get_state(), scene.get_state()), name
        assert js.states_equal(other.model, scene.model) and other.snapshot() == scene.snapshot()
        assert other.desc == scene.desc and other.uid == scene.uid
        assert js.states_equal(step(other.model, other.get_state()), ahead)
        assert step._cache_size() == 1, name
        other.reset()
        assert other.get_state().steps.max() == scene.get_state().steps.max() - 10


@pytest.mark.parametrize("n_envs", [0, pytest.param(N, marks=pytest.mark.thorough)])
def test_a_state_or_a_model_travels_alone(case, precision, n_envs):
    scene = lived_in(case, n_envs).scene
    model, state, step = scene.model, scene.get_state(), fresh_step()
    ahead = step(model, state)
    for way in (lambda x: pickle.loads(pickle.dumps(x)), copy.deepcopy):
        assert js.states_equal(step(way(model), way(state)), ahead)
    data = js.state_to_bytes(state)
    assert js.states_equal(step(model, js.state_from_bytes(data)), ahead)
    assert js.state_to_bytes(js.state_from_bytes(data)) == data and step._cache_size() == 1
    stack = jax.tree.map(lambda *x: np.stack(x), state, ahead)
    assert js.states_equal(js.state_from_bytes(js.state_to_bytes(stack)), stack)


def test_an_export_builds_the_same_model(case):
    """It holds the description, and so nothing that was set after the build."""
    s, file = Subject(case._replace(prepare=None)), io.BytesIO()
    s.scene.export(file)
    file.seek(0)
    other = js.Scene.load(file)
    assert not other.is_built and other.desc == s.scene.desc
    assert js.states_equal(other.build(), (s.model, s.start))


@pytest.mark.parametrize("mode", ["exact", "minimal"])
def test_a_recording_holds_every_step(case, mode, tmp_path):
    s, path = Subject(case), tmp_path / "run.mcap"
    states = [s.start]
    with s.scene.start_recording(js.recorders.TrajectoryFile(path, mode=mode)):
        for x in inputs(20):
            s.scene.restore_state(s.drive(s.model, s.scene.get_state(), x))
            s.scene.step()
            states.append(s.scene.get_state())
    trajectory = js.Scene.load_trajectory(path)
    assert len(trajectory) == 21 and main(["verify", str(path)]) == 0
    if mode == "minimal":
        for i in (0, 7, 20):
            ours, theirs = (
                s.entity.get_com(model=s.model, state=x[i]) for x in (trajectory, states)
            )
            assert np.array_equal(ours, theirs)
        return
    for i in range(21):
        assert js.states_equal(trajectory.seek(i), states[i])
        for _ in range(20 - i):
            trajectory.scene.step()
        assert js.states_equal(trajectory.scene.get_state(), states[-1])


@pytest.mark.thorough
def test_a_new_process_goes_on_bit_for_bit(case, tmp_path):
    expected = {}
    for bits in (32, 64):
        for n_envs in (0, N):
            with jax.enable_x64(bits == 64):
                scene = lived_in(case, n_envs).scene
                scene.save_checkpoint(tmp_path / f"{bits}-{n_envs}.mcap")
                for _ in range(1000):
                    scene.step()
                expected[f"{bits}-{n_envs}"] = js.state_to_bytes(scene.get_state())
    output_of(
        """
        import pathlib
        for path in pathlib.Path(sys.argv[1]).glob("*.mcap"):
            with jax.enable_x64(path.name.startswith("64")):
                scene = js.Scene.load_checkpoint(path)
                for _ in range(1000):
                    scene.step()
                path.with_suffix(".state").write_bytes(js.state_to_bytes(scene.get_state()))
        """,
        tmp_path,
    )
    assert {path.stem: path.read_bytes() for path in tmp_path.glob("*.state")} == expected


def test_every_solver_has_a_case_and_files_of_this_format():
    used = {name for case in CASES.values() for name, _ in Subject(case).model.substeps}
    assert used == set(SOLVERS)
    filed = [name for name, case in CASES.items() if case.has_files]
    missing = [name for name in filed if not (RELEASED / str(FORMAT) / name).is_dir()]
    assert not missing, "run: python -m tests.write_formats"


@pytest.mark.parametrize(
    "folder", sorted(RELEASED.glob("*/*")), ids=lambda p: f"{p.parent.name}-{p.name}"
)
def test_files_of_every_format_open_whole(folder):
    """`expected.npz` was written with the files, by NumPy alone."""
    expected = np.load(folder / "expected.npz")
    trajectory = js.Scene.load_trajectory(folder / "trajectory.mcap")
    scenes = [
        js.Scene.load_checkpoint(folder / "checkpoint.mcap"),
        js.Scene.load_checkpoint(folder / "trajectory.mcap"),
        js.Scene.restore((folder / "snapshot.mcap").read_bytes()),
        js.Scene.restore_json((folder / "snapshot.json").read_text()),
        pickle.loads((folder / "scene.pickle").read_bytes()),
    ]
    exported = js.Scene.load(folder / "scene.mcap")
    assert exported.desc == scenes[0].desc
    exported.build(n_envs=2)
    exported.restore_state(js.state_from_bytes((folder / "state.mcap").read_bytes()))
    for scene in (*scenes, exported):
        entity = scene.get_entity(uid=str(expected["uid"]))
        assert scene.uid == expected["scene_uid"] and entity.user_data["label"] == "größe"
        assert np.array_equal(scene.user_data["table"], np.arange(6).reshape(2, 3))
        assert np.array_equal(scene.get_time(), expected["time"][-1])
        np.testing.assert_allclose(entity.get_com(), expected["com"][-1], atol=1e-6)
        assert not js.state_diff(scene.get_state(), trajectory[-1])
    assert all(np.array_equal(scene.model.gravity, expected["gravity"]) for scene in scenes)
    for name in ("trajectory.mcap", "minimal.mcap"):
        recorded = js.Scene.load_trajectory(folder / name)
        path = entity.get_com(model=recorded.model(0), state=recorded[:])
        np.testing.assert_allclose(path, expected["com"], atol=1e-6)
    trajectory.seek(0)
    for _ in range(len(trajectory) - 1):
        trajectory.scene.step()
    assert_close(
        entity.get_com(model=trajectory.model(-1), state=trajectory.scene.get_state()),
        expected["com"][-1],
        1e-4,
    )
