"""Recording, seeking and replaying, and the commands that inspect the files."""

import gc
import io
import json
import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import safetensors.numpy
from mcap.reader import NonSeekingReader, SeekingReader

import jaxsim as js
from jaxsim.__main__ import main
from jaxsim.recorders import TrajectoryFile

from .helpers import playground, run


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.mcap"


def eventful(path, n_envs=0, n_steps=23, push=5.0, **options):
    """A recording in which the user does everything that can be done between steps."""
    scene, robot, ball = playground(build=False)
    recorder = scene.start_recording(TrajectoryFile(path, **options))
    states = [scene.build(n_envs=n_envs)[1]]
    spread = np.linspace(0.5, 1, n_envs) if n_envs else np.ones(())
    events = {
        3: lambda: ball.base_link.apply_external_force([push, 0, 0]),
        6: lambda: ball.set_mass(2 * spread),
        9: lambda: robot.links[2].set_offset([0.1, 0, 0.01]),
        11: lambda: scene.reset(states[4]),
        14: lambda: ball.set_pos([1, 1, 0.1]),
        17: lambda: scene.user_data.update(score=3),
    }
    for i in range(n_steps):
        events.get(i, bool)()
        robot.control_actuators(np.sin(i) * spread[..., None])
        states.append(run(scene, 1))
    recorder.stop()
    return scene, states


def jaxsim(capsys, *arguments):
    status = main([str(argument) for argument in arguments])
    return status, "".join(capsys.readouterr())


def test_frames_are_read_by_index_and_by_slice(path):
    scene, states = eventful(path, n_envs=2)
    with js.Scene.load_trajectory(path) as trajectory:
        assert len(trajectory) == 24 and js.states_equal(trajectory.scene.get_state(), states[0])
        assert js.states_equal(list(trajectory), states)
        assert js.states_equal(trajectory.state(np.int64(-2)), states[-2])
        for part in (slice(2, 20, 3), slice(None, None, -1)):
            stack = jax.tree.map(lambda *x: np.stack(x), *states[part])
            assert js.states_equal(trajectory[part], stack)
            assert np.array_equal(trajectory.time(part), stack.time)
        assert trajectory[5:5].time.shape == (0, 2) and trajectory.time().shape == (24, 2)
        ball = trajectory.scene.get_entity("ball")
        trajectory.seek(7)
        assert (
            list(ball.get_mass()) == [1, 2] and ball.get_mass(model=trajectory.model(6)).ndim == 0
        )
        for index in (24, -25):
            with pytest.raises(IndexError, match="there are 24"):
                trajectory.seek(index)
        with pytest.raises(js.SceneError, match="integer"):
            trajectory.state(0.5)
    with pytest.raises(js.SerializationError, match="closed"):
        trajectory.state(0)
    assert js.Scene.load_checkpoint(path).snapshot() == scene.snapshot()


@pytest.mark.parametrize("every", [1, 5])
def test_stepping_on_from_any_frame_reproduces_the_recording(path, every, capsys):
    scene, states = eventful(path, hz=1 / playground(build=False)[0].dt / every)
    trajectory = js.Scene.load_trajectory(path)
    kept = sorted({*range(0, 24, every), 23})
    assert js.states_equal(list(trajectory), [states[k] for k in kept])
    for frame, k in enumerate(kept):
        trajectory.seek(frame)
        assert all(js.states_equal(run(trajectory.scene, 1), state) for state in states[k + 1 :])
        assert trajectory.scene.snapshot() == scene.snapshot()
    assert js.states_equal(run(trajectory.scene, 1), run(scene, 1))
    status, text = jaxsim(capsys, "verify", path)
    assert status == 0 and f"All {len(kept)} frames replay bit for bit" in text


def test_the_user_can_take_over_from_a_recording(path):
    eventful(path)
    trajectory = js.Scene.load_trajectory(path)
    scene, state = trajectory.scene, trajectory.seek(2, follow=False)
    assert js.states_equal(run(scene, 1), js.step(scene.model, state))
    trajectory.seek(2)
    scene.get_entity("hopper").control_actuators([0.125])
    assert run(scene, 3).rigid.ctrl == 0.125


@pytest.mark.validate
def test_some_environments_are_recorded(path, capsys):
    _, states = eventful(path, n_envs=9, envs_idx=[7, -1, 2])
    trajectory = js.Scene.load_trajectory(path)
    assert trajectory.envs_idx == (7, 8, 2) and trajectory.scene.n_envs == 3
    assert js.states_equal(trajectory.seek(-1), js.take(states[-1], [7, 8, 2]))
    assert list(trajectory.scene.get_entity("ball").get_mass()) == [1.875, 2, 1.25]
    assert "bit for bit" in jaxsim(capsys, "verify", path)[1]


def test_minimal_is_smaller_and_has_the_same_poses(path, tmp_path):
    _, states = eventful(path, mode="minimal")
    eventful(tmp_path / "exact.mcap")
    assert path.stat().st_size < (tmp_path / "exact.mcap").stat().st_size
    for ours, theirs in zip(js.Scene.load_trajectory(path), states):
        assert all(d.field == "qacc" or d.max_abs < 1e-6 for d in js.state_diff(ours, theirs))


def test_max_size_ends_the_recording_with_a_whole_file(path):
    with pytest.warns(js.JaxsimWarning, match="max_size=20,000"):
        _, states = eventful(path, n_steps=150, max_size=20_000)
    trajectory = js.Scene.load_trajectory(path)
    assert 15_000 < path.stat().st_size <= 20_000 and 10 < len(trajectory) < 150
    assert js.states_equal(trajectory[-1], states[len(trajectory) - 1])
    before = path.read_bytes()
    with pytest.raises(js.SerializationError, match="max_size=100"):
        eventful(path, max_size=100)
    assert path.read_bytes() == before and len(list(path.parent.iterdir())) == 1


def test_the_frame_that_failed_is_recorded(path):
    scene, robot, _ = playground()
    with pytest.raises(js.SimulationError), scene.start_recording(TrajectoryFile(path)):
        robot.control_actuators([np.nan]), scene.step()
    trajectory = js.Scene.load_trajectory(path)
    assert list(trajectory[:].status) == [0, js.Status.BLOW_UP] and main(["verify", str(path)]) == 0


def test_a_recording_is_guarded(path):
    scene, *_ = playground()
    with pytest.raises(js.SceneError, match="needs a batch"):
        scene.start_recording(TrajectoryFile(path, envs_idx=[0]))
    scene.start_recording(TrajectoryFile(path))
    for call, words in (
        (scene.rebuild, "being recorded"),
        (lambda: scene.save_checkpoint(path), "being recorded"),
        (lambda: scene.start_recording(TrajectoryFile(path)), "being recorded"),
        (lambda: scene.start_recording(path), "TrajectoryFile"),
        (lambda: TrajectoryFile(path, mode="fast"), "'exact' or 'minimal'"),
    ):
        with pytest.raises(js.SceneError, match=words):
            call()
    other, *_ = playground()
    with pytest.warns(js.JaxsimWarning, match="Another scene"):
        other.start_recording(TrajectoryFile(path))
    run(other, 2), run(scene, 5), other.destroy()
    assert len(js.Scene.load_trajectory(path)) == 3 and not scene.recorders


def test_play_visits_each_frame_at_the_asked_pace(path, monkeypatch):
    scene, states = eventful(path)
    clock, seen = [0.0], []
    viewer = js.options.ViewerOptions(realtime_factor=0.5)
    trajectory = js.Scene.load_trajectory(path, viewer_options=viewer)
    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    monkeypatch.setattr("time.sleep", lambda seconds: clock.__setitem__(0, clock[0] + seconds))
    trajectory.play(lambda _: seen.append(trajectory.scene.get_state()), start=-11)
    assert js.states_equal(seen, states[-11:]) and clock[0] == pytest.approx(10 * scene.dt / 0.5)


@pytest.mark.parametrize("n_envs", [0, 2])
def test_the_states_of_a_jitted_rollout_are_saved(path, n_envs, capsys):
    scene, robot, ball = playground(n_envs)
    model, start = ball.set_mass(3.0, model=scene.model), scene.get_state()
    xs = jnp.sin(jnp.arange(12.0 * max(n_envs, 1))).reshape(12, *start.status.shape, 1)

    def control(model, state, x):
        return robot.control_actuators(x, state=state)

    _, ys = jax.jit(lambda x: js.rollout(model, start, x, control=control, observe=lambda _, s: s))(
        xs
    )
    js.save_trajectory(path, scene, ys)
    assert js.states_equal(js.Scene.load_trajectory(path)[:], ys)
    js.save_trajectory(path, scene, ys, start=start, model=model)
    trajectory = js.Scene.load_trajectory(path)
    assert js.states_equal((trajectory[0], trajectory[1:], trajectory.model(3)), (start, ys, model))
    assert jaxsim(capsys, "verify", path)[0] == 0
    before = path.read_bytes()
    for bad in (start, robot.get_qpos(state=ys), jax.tree.map(lambda x: x[:0], ys)):
        with pytest.raises(js.SceneError, match="observe="):
            js.save_trajectory(path, scene, bad)
    assert path.read_bytes() == before
    wrong = ys.replace(rigid=ys.rigid.replace(qvel=ys.rigid.qvel.at[7, ..., -1].add(0.5)))
    js.save_trajectory(path, scene, wrong, model=model)
    status, text = jaxsim(capsys, "verify", path)
    assert status == 1 and "Frame 7 is the first" in text and "'ball' qvel" in text


@pytest.mark.validate
def test_memory_stays_flat(path, tmp_path):
    scene, _, ball = playground()
    scene.start_recording(TrajectoryFile(path))
    scene.add_recorder(lambda: np.zeros(400), js.recorders.NPZFile(tmp_path / "a.npz"))
    scene.add_recorder(lambda: np.zeros(20), js.recorders.CSVFile(tmp_path / "a.csv"))
    run(scene, 10)
    peaks = []
    for n_steps in (600, 3000):
        gc.collect(), tracemalloc.start()
        run(scene, n_steps)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    scene.stop_recording()
    assert peaks[1] < 1.3 * peaks[0]
    trajectory = js.Scene.load_trajectory(path)
    for i in np.random.default_rng(0).integers(0, 3611, 50):
        assert trajectory[i].steps == i
    assert ball.get_pos(state=trajectory[::100]).shape == (37, 3)
    assert np.load(tmp_path / "a.npz")["data"].shape == (3610, 400)


@pytest.mark.parametrize("reader", [SeekingReader, NonSeekingReader])
def test_a_reader_can_be_written_from_the_format_page(path, reader):
    scene, states = eventful(path)
    scene.user_data["zeros"] = np.zeros(1 << 20)  # its chunk is padded
    for data, frames in ((path.read_bytes(), states), (scene.snapshot(), states[-1:])):
        found = {}
        for _, channel, message in reader(io.BytesIO(data), validate_crcs=True).iter_messages():
            decode = json.loads if channel.message_encoding == "json" else safetensors.numpy.load
            found.setdefault(channel.topic, []).append(decode(message.data))
        assert np.array_equal(
            [f["rigid.qpos"] for f in found["frames"]], [s.rigid.qpos for s in frames]
        )
        assert found["description"][0]["entities"][1]["morph"]["$type"] == "morphs.Sphere"
        assert ["qs", 8, 7] in found["manifest"][0]["layout"][1]["rows"]
        [version] = reader(io.BytesIO(data)).iter_metadata()
        assert (version.name, version.metadata) == ("jaxsim", {"format": "1"})
    assert SeekingReader(io.BytesIO(data)).get_summary().statistics.channel_message_counts[10] == 1


def test_info_and_diff(path, tmp_path, capsys):
    scene, _ = eventful(path)
    status, text = jaxsim(capsys, "info", path)
    assert status == 0 and all(w in text for w in ("format 1", "24, exact", "'ball'", "'score'"))
    other, files = tmp_path / "other.mcap", [tmp_path / name for name in ("a.json", "b", "c", "d")]
    eventful(other)
    assert jaxsim(capsys, "diff", path, other) == (0, "There is no difference.\n")
    eventful(other, push=6.0)
    status, text = jaxsim(capsys, "diff", path, other)
    assert (
        status == 1 and "frame 4" in text and "'ball' qvel" in text and "hopper' ctrl" not in text
    )
    files[0].write_text(scene.snapshot_json()), scene.save_checkpoint(files[1])
    files[2].write_bytes(js.state_to_bytes(scene.get_state()))
    assert jaxsim(capsys, "diff", *files[:2])[0] == jaxsim(capsys, "diff", *files[1:3])[0] == 0
    with jax.enable_x64(True):
        wide, _, ball = playground()
        ball.user_data["\x1b[2J"] = 1
        wide.save_checkpoint(files[3])
    status, text = jaxsim(capsys, "diff", files[1], files[3])
    assert status == 1 and "float32 and float64" in text and "3} and absent" in text
    for file in files:
        for command in ("info", "verify"):
            status, text = jaxsim(capsys, command, file)
            assert status == 0 and "\x1b" not in text
    assert jaxsim(capsys, "diff", path, tmp_path / "none")[0] == 2


def test_verify_finds_damage_anywhere(path, capsys):
    eventful(path)
    data = path.read_bytes()
    for at in np.random.default_rng(0).integers(0, len(data), 60):
        path.write_bytes(data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :])
        assert jaxsim(capsys, "verify", path)[0] == 1, at


def test_a_recording_keeps_the_user_data_of_its_own_entities(path):
    scene, _, ball = playground()
    with scene.start_recording(TrajectoryFile(path)):
        ball.user_data["kept"] = 1
        run(scene, 2)
        scene.remove_entity(ball)
        scene.add_entity(js.morphs.Sphere(), name="new").user_data["late"] = 2
    recorded = js.Scene.load_trajectory(path).scene
    assert recorded.entity_names == ["hopper", "ball"]
    assert recorded.get_entity("ball").user_data == {"kept": 1}


def test_user_data_reaches_a_recording_that_fills_up(path):
    scene = playground()[0]
    scene.start_recording(TrajectoryFile(path, max_size=20_000))
    scene.user_data["trial"] = 1
    with pytest.warns(js.JaxsimWarning, match="max_size"):
        run(scene, 300)
    assert js.Scene.load_trajectory(path).scene.user_data == {"trial": 1}


def test_a_checkpoint_is_compared_with_a_last_frame_and_tells_its_own_dt(path, tmp_path, capsys):
    scene = playground()[0]
    scene.model = scene.model.replace(dt=0.00125)
    with scene.start_recording(TrajectoryFile(path)):
        run(scene, 3)
    scene.save_checkpoint(tmp_path / "last.mcap")
    assert main(["diff", str(path), str(tmp_path / "last.mcap")]) == 0
    assert main(["info", str(path)]) == 0 and "dt=0.00125" in capsys.readouterr().out
