"""The viewer and saved pages, in headless Chromium."""

import contextlib
import io
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
import types
from unittest import mock

import numpy as np
import PIL.Image
import pytest
from playwright.sync_api import expect, sync_playwright

import jaxsim as js
from jaxsim.viewer.panel import Panel

from .helpers import MODELS, run

CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
MARKUP = "<img src=x onerror=document.title='run'> **b** </script><b id=bold>"
PATIENCE = 120  # s; a browser with no GPU is slow


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("no Chromium or Chrome is on the PATH")
    flags = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
    expect.set_options(timeout=1000 * PATIENCE)
    with (
        sync_playwright() as tool,
        tool.chromium.launch(executable_path=CHROMIUM, args=flags) as own,
    ):
        yield own


@pytest.fixture
def page(browser):
    """It can reach nothing but this machine."""
    with browser.new_context(viewport={"width": 900, "height": 500}) as context:
        context.route(re.compile(r"^https?://(?!127\.0\.0\.1[:/])"), lambda route: route.abort())
        context.set_default_timeout(1000 * PATIENCE)
        yield context.new_page()


def rolling(show_viewer=True, n_envs=0, **viewer):
    """A red ball that goes along x for ever."""
    view = {"port": 0, "camera_pos": (1, -8, 1), "camera_lookat": (1, 0, 0)}
    scene = js.Scene(
        js.options.SimOptions(dt=0.01, gravity=(0, 0, 0)),
        viewer_options=js.options.ViewerOptions(**view | viewer),
        vis_options=js.options.VisOptions(shadow=False),
        show_viewer=show_viewer,
    )
    ball = js.morphs.Sphere(radius=0.4, pos=(-1, 0, 0))
    ball = scene.add_entity(ball, None, js.surfaces.Default(color=(1, 0, 0)), name=MARKUP)
    ball.user_data = {"note": MARKUP}
    scene.build(n_envs=n_envs, **{"env_spacing": (0, 2)} if n_envs else {})
    ball.set_dofs_velocity((-0.5, 0, 0, 0, 0, 0))
    return scene


@contextlib.contextmanager
def stepping(scene):
    def loop():
        while scene.viewer.is_alive():
            scene.step()

    thread = threading.Thread(target=loop)
    thread.start()
    try:
        yield
    finally:
        scene.viewer.stop()
        thread.join()


def until(condition):
    end = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < end, "it did not happen"
        time.sleep(0.05)
    return found


def red_columns(page):
    """Of the red pixels on the canvas, clear of viser's notices, panel and bar.

    Black ones count, so that a ball has one place before and after the light from around it loads.
    A pale canvas has none.
    """
    image = np.asarray(PIL.Image.open(io.BytesIO(page.screenshot())), int)[200:440, :500]
    red, green = image[..., 0], image[..., 1]
    return np.nonzero(((red > green + 80) | (green < 60)) & (green.min() < 10))[1]


def red_column(page):
    """Where the ball is, or None."""
    return columns.mean() if len(columns := red_columns(page)) > 100 else None


def press(page, label):
    page.get_by_role("button", name=label, exact=True).dispatch_event("click")


def texts(page):
    return page.evaluate("[...document.querySelectorAll('input, textarea')].map(x => x.value)")


def test_play_pause_step_capture_scrub_and_restore(page):
    scene = rolling(paused=True, realtime_factor=0.25)
    viewer, steps = scene.viewer, lambda: int(scene.get_state().steps)
    assert viewer.url.startswith("http://127.0.0.1:") and not viewer.wait_for_client(0.05)
    with stepping(scene):
        page.goto(viewer.url)
        assert viewer.wait_for_client(PATIENCE)
        start = until(lambda: red_column(page))
        assert scene.get_time() == 0
        press(page, "Step")
        until(lambda: "0.010 s, paused" in texts(page))
        press(page, "Capture"), press(page, "Play")
        until(lambda: scene.get_time() > 0.5)
        press(page, "Pause")
        until(lambda: any(text.endswith("paused, captured") for text in texts(page)))
        paused_at = steps()
        until(lambda: (red_column(page) or 0) < start - 15)
        assert steps() == paused_at
        page.get_by_role("slider").press("ArrowLeft")
        until(lambda: steps() == paused_at - 1)
        press(page, "Restore")
        until(lambda: abs((red_column(page) or 0) - start) < 3)
        assert scene.get_time() == pytest.approx(0.01)

        expect(page.get_by_text(MARKUP, exact=True)).to_be_visible()
        assert f"note = {MARKUP!r}" in texts(page)
        assert page.title() != "run" and not page.locator("#bold").count()

        page.close()  # while it is paused
        until(lambda: steps() > 5)
        assert not viewer.is_attached()


def test_a_saved_page_plays_with_no_server(page, tmp_path):
    scene = rolling(show_viewer=False)
    js.show(scene, [run(scene, 10) for _ in range(20)], tmp_path / "run.html")
    page.context.set_offline(True)
    page.goto((tmp_path / "run.html").as_uri())
    first = until(lambda: red_column(page))
    until(lambda: abs((red_column(page) or first) - first) > 10)
    assert page.title() != "run" and not page.locator("#bold").count()


@pytest.mark.validate
def test_a_rollout_plays_in_a_notebook_with_environments_apart(page):
    view = {"camera_pos": (-12, -1, 3), "camera_lookat": (-1, -1, 0), "realtime_factor": np.inf}
    scene, shown = rolling(False, n_envs=2, **view), []
    scene.entities[0].set_dofs_velocity((0, 0.5, 0, 0, 0, 0))
    _, states = js.rollout(
        scene.model, scene.get_state(), n_steps=200, observe=lambda _, state: state
    )
    shell = types.SimpleNamespace(
        get_ipython=lambda: types.SimpleNamespace(kernel=True),
        display=types.SimpleNamespace(display=lambda data, raw: shown.append(data["text/html"])),
    )
    with mock.patch.dict(sys.modules, IPython=shell):
        js.show(scene, states)
    page.set_content(shown[0])
    first = until(lambda: red_column(page))
    assert np.diff(np.unique(red_columns(page))).max() > 30
    until(lambda: abs((red_column(page) or first) - first) > 10)


@pytest.fixture
def ctrl_c():
    """A job in the background of a script ignores it, and so would the processes that it starts."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield signal.SIGINT
    signal.signal(signal.SIGINT, before)


@pytest.mark.validate
@pytest.mark.parametrize("kind", ["robot", "scene", "trajectory"])
def test_the_command_opens_a_file(page, tmp_path, kind, ctrl_c):
    file, scene = tmp_path / "saved", rolling(show_viewer=False)
    if kind == "scene":
        scene.save_checkpoint(file)
    elif kind == "trajectory":
        scene.start_recording(js.recorders.TrajectoryFile(file))
        run(scene, 300), scene.stop_recording()
    file = MODELS / "gripper.urdf" if kind == "robot" else file
    command = [sys.executable, "-m", "jaxsim", "view", file, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            page.goto(re.search(r"http://[\d.:]+", process.stdout.readline())[0])
            until(lambda: "0.000 s, paused" in texts(page))
            press(page, "Play")
            until(lambda: any(re.match(r"(?!0\.000)[\d.]+ s, playing", x) for x in texts(page)))
            process.send_signal(ctrl_c)
            assert process.wait(PATIENCE) == 0
        finally:
            process.kill()


@pytest.mark.validate
def test_cameras_drawings_and_a_rebuild_show_live(page, capsys):
    scene = rolling()
    scene.add_camera(res=(32, 32), GUI=True)
    page.goto(scene.viewer.url)
    start = until(lambda: red_column(page))
    expect(page.get_by_text("Camera 0")).to_be_visible()
    mark = scene.draw_debug_sphere((-2.5, 0, 0), 0.4, (1, 0, 0, 1))
    until(lambda: red_column(page) < start - 20)
    scene.clear_debug_object(mark)
    scene.add_entity(
        js.morphs.Sphere(radius=0.4, pos=(0.5, 0, 0)), None, js.surfaces.Default(color=(1, 0, 0))
    )
    scene.rebuild()
    until(lambda: (red_column(page) or 0) > start + 20)
    scene.destroy()
    assert "cannot show" not in capsys.readouterr().err


def test_a_slider_in_the_hand_is_moved_only_by_progress():
    panel = Panel(mock.MagicMock(), {"Timeline": print}, print)
    panel.show_progress("paused", 7, 10)
    panel._slider.value = 3
    panel.show_progress("paused", 7, 10)
    assert panel._slider.value == 3
    panel.show_progress("playing", 8, 10)
    assert panel._slider.value == 8


def test_a_step_can_stay_out_of_the_picture_and_the_timeline():
    scene = rolling(realtime_factor=np.inf)
    viewer = scene.viewer

    def after(**flags):
        scene.step(**flags)
        return int(viewer._shown[1].steps), viewer._timeline.cursor

    shown, cursor = after()
    assert shown == 1 and after(refresh_visualizer=False) == (1, cursor + 1)
    assert after(update_visualizer=False) == (1, cursor + 1)
    assert after()[0] == 4
    viewer.stop()


@pytest.mark.validate
def test_a_file_is_played_on_loopback_and_then_stepped(tmp_path):
    scene = rolling(show_viewer=False, host="localhost", realtime_factor=np.inf)
    with scene.start_recording(js.recorders.TrajectoryFile(tmp_path / "run.mcap")):
        run(scene, 3)
    with js.Scene.load_trajectory(tmp_path / "run.mcap", show_viewer=True) as trajectory:
        scene, viewer = trajectory.scene, trajectory.scene.viewer
        assert viewer.options.host == "127.0.0.1"
        trajectory.play()
        run(scene, 2), viewer._capture(), run(scene, 2), viewer._restore()
        assert scene.get_state().steps == 5
        viewer.stop()


@pytest.mark.validate
def test_chosen_environments_and_cameras_are_placed_by_the_grid():
    vis = js.options.VisOptions(rendered_envs_idx=[2], show_cameras=True)
    view = js.options.ViewerOptions(port=0)
    scene = js.Scene(viewer_options=view, vis_options=vis, show_viewer=True)
    scene.add_entity(js.morphs.Sphere(pos=(0, 0, 1)))
    scene.add_camera(pos=(0, -3, 1))
    scene.build(n_envs=3, env_spacing=(2, 2))
    [(_, balls, _)], offset = scene.viewer._puppets._rigids._nodes, scene.envs_offset[2]
    np.testing.assert_allclose(balls.batched_positions, [np.add(offset, (0, 0, 1))], atol=1e-6)
    np.testing.assert_allclose(scene.viewer._frustums[0].position, np.add(offset, (0, -3, 1)))
    scene.viewer.stop()


def test_a_busy_port_is_passed_over_with_a_word():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.warns(js.JaxsimWarning, match=f"Port {port} is busy"):
            scene = rolling(port=port, realtime_factor=np.inf)
    assert scene.viewer.server.get_port() != port and run(scene, 2).steps == 2
    scene.viewer.stop()
    assert run(scene, 2).steps == 4 and not scene.viewer.is_alive()


def test_a_missing_extra_and_bad_pages_are_refused(tmp_path):
    with (
        mock.patch.dict(sys.modules, viser=None),
        pytest.raises(js.SceneError, match="pip install"),
    ):
        js.Scene(show_viewer=True)
    scene = rolling(show_viewer=False)
    for arguments, message in (
        ((), "needs a file"),
        (([1], tmp_path / "a.html"), "list of states"),
    ):
        with pytest.raises(js.SceneError, match=message):
            js.show(scene, *arguments)
