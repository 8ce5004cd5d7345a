"""Videos decode, hold what was filmed, and play in real time."""

import io
import sys
from unittest import mock

import av
import numpy as np
import PIL.Image
import pytest

import jaxsim as js
from jaxsim.__main__ import main
from jaxsim.recorders import TrajectoryFile, VideoFile

from .helpers import run, scene_of


@pytest.fixture
def scene():
    return scene_of(js.morphs.Sphere(pos=(0, 0, 9)), dt=0.01)[0]


def decoded(file):
    """The frames, and the seconds that they last."""
    if str(file).endswith(".gif"):
        with PIL.Image.open(file) as image:
            frames = [
                (image.seek(k), np.asarray(image.convert("RGB")), image.info["duration"])[1:]
                for k in range(image.n_frames)
            ]
        return np.array([x for x, _ in frames], int), sum(ms for _, ms in frames) / 1000
    with av.open(file if hasattr(file, "read") else str(file)) as video:
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
        return np.array(frames, int), len(frames) / float(video.streams.video[0].average_rate)


def fading(scene):
    return lambda: np.full((15, 21, 3), (1, 0.5, 0)) * float(scene.get_time())


@pytest.mark.parametrize("name", ["a.mp4", "a.gif", None])
def test_a_video_holds_its_frames_in_real_time(scene, tmp_path, name):
    file = tmp_path / name if name else io.BytesIO()
    scene.add_recorder(fading(scene), VideoFile(file, hz=20))
    run(scene, 90)
    scene.stop_recording()
    frames, seconds = decoded(file if name else io.BytesIO(file.getvalue()))
    assert seconds == pytest.approx(0.9)
    truth = 255 * np.outer(np.arange(1, 19) / 20, (1, 0.5, 0))
    np.testing.assert_allclose(frames[:, 7, 10], truth, atol=4)


def test_a_batch_is_a_grid(scene, tmp_path):
    scene.add_recorder(
        lambda: np.eye(3)[:, None, None] * np.ones((4, 6, 1)), VideoFile(tmp_path / "a.gif")
    )
    scene.step(), scene.stop_recording()
    corners = decoded(tmp_path / "a.gif")[0][0, ::4, ::6]
    np.testing.assert_array_equal(corners.reshape(4, 3), 255 * np.eye(4, 3))


def test_bad_videos_are_refused_and_nothing_is_lost(scene, tmp_path):
    (file := tmp_path / "a.mp4").write_text("mine")
    with pytest.raises(js.SceneError, match=r"\.mp4 or \.gif"):
        VideoFile("a.avi")
    with pytest.raises(js.SceneError, match="no video encoder"):
        scene.add_recorder(fading(scene), VideoFile(file, codec="none"))
    with (
        mock.patch.dict(sys.modules, av=None),
        pytest.raises(js.SceneError, match="pip install av"),
    ):
        scene.add_recorder(fading(scene), VideoFile(file))
    scene.add_recorder(lambda: np.full((4, 4), 3.0), VideoFile(file))
    with pytest.raises(js.SceneError, match="Scale it"):
        scene.step()
    with pytest.warns(js.JaxsimWarning, match="was not written"):
        scene.stop_recording()
    assert [p.read_text() for p in tmp_path.iterdir()] == ["mine"]


def heights(frames):
    """The middle row of the orange ball in each."""
    return [np.nonzero(frame[..., 0] > frame[..., 2] + 40)[0].mean() for frame in frames]


@pytest.mark.validate
def test_a_camera_films_steps_or_its_own_pictures(scene, tmp_path):
    camera = scene.add_camera(res=(48, 64), pos=(8, -4, 8.5), lookat=(0, 0, 8.5))
    camera.start_recording(tmp_path / "a.mp4", fps=25)
    (
        run(scene, 20),
        camera.pause_recording(),
        run(scene, 8),
        camera.start_recording(),
        run(scene, 20),
    )
    camera.stop_recording()
    frames, seconds = decoded(tmp_path / "a.mp4")
    assert seconds == pytest.approx(0.4) and (np.diff(heights(frames[2:])) > 0).all()
    scene.reset(), camera.start_recording()
    pictures = [(run(scene, 10), camera.render().rgb)[1] for _ in range(4)]
    with pytest.raises(js.SceneError, match="mp4"):
        camera.stop_recording(tmp_path / "b.txt")
    camera.stop_recording(tmp_path / "b.gif", fps=10)
    frames, seconds = decoded(tmp_path / "b.gif")
    assert seconds == pytest.approx(0.4) and np.abs(frames - np.array(pictures)).mean() < 1
    _, states = js.rollout(scene.model, scene.get_state(), n_steps=3, observe=lambda _, s: s)
    camera.start_recording(), camera.render(state=states), camera.stop_recording(tmp_path / "c.mp4")
    assert decoded(tmp_path / "c.mp4")[0].shape == (3, 64, 48, 3)


@pytest.mark.validate
def test_the_command_films_a_trajectory(scene, tmp_path, capsys):
    scene.start_recording(TrajectoryFile(file := tmp_path / "fall.jstraj"))
    run(scene, 50), scene.stop_recording()
    command = ["render", str(file), "--res", "64", "48", "--out"]
    assert main([*command, str(tmp_path / "a.mp4"), "--fps", "10"]) == 0
    frames, _ = decoded(tmp_path / "a.mp4")
    assert frames.shape == (6, 48, 64, 3) and (np.diff(heights(frames)) > 0).all()
    assert main([*command, str(tmp_path / "a.png")]) == 0
    assert np.abs(np.asarray(PIL.Image.open(tmp_path / "a.png")) - frames[-1]).mean() < 4
    assert main([*command, str(tmp_path / "a.mp4"), "--camera", "2"]) != 0
    assert "0 cameras" in capsys.readouterr().err
