"""Logs and plots."""

import csv
import io
import sys
from unittest import mock

import numpy as np
import pandas as pd
import PIL.Image
import pytest

import jaxsim as js
from jaxsim.recorders import CSVFile, MPLLinePlot, NPZFile, Rows, contact_points, joint_states

from .helpers import output_of, playground, run, scene_of


@pytest.fixture
def falling():
    return scene_of(js.morphs.Sphere(pos=(0, 0, 9)), dt=0.01)


def test_recorders_run_together_at_their_own_rates_and_stop_alone(falling, tmp_path):
    scene, ball = falling
    fast = scene.add_recorder(ball.get_pos, CSVFile(tmp_path / "logs" / "fast.csv"))
    run(scene, 10)
    scene.add_recorder(lambda: {"v": ball.get_vel()}, NPZFile(filename=tmp_path / "a.npz", hz=20))
    scene.add_recorder(lambda: 1, CSVFile(tmp_path / "odd.csv", hz=30))
    heights = [run(scene, 1).rigid.qpos[2] for _ in range(10)]
    fast.stop(), fast.stop()
    run(scene, 290)
    assert len(scene.recorders) == 2 and not fast.is_recording
    scene.stop_recording()
    table = pd.read_csv(tmp_path / "logs" / "fast.csv")
    assert list(table) == ["timestamp", "data_0", "data_1", "data_2"]
    assert list(table.timestamp) == [k / 100 for k in range(1, 21)]
    assert np.array_equal(table.data_2[10:].to_numpy("float32"), heights)
    arrays = np.load(tmp_path / "a.npz")
    np.testing.assert_allclose(arrays["timestamp"], 0.1 + np.arange(1, 61) / 20)
    np.testing.assert_allclose(arrays["v"][:, 2], -9.81 * arrays["timestamp"], rtol=1e-4)
    assert len(pd.read_csv(tmp_path / "odd.csv")) == 90
    scene.add_recorder(lambda: 1, CSVFile(io.BytesIO(), hz=500))
    with pytest.warns(js.JaxsimWarning, match="hz=500 is above the rate of steps, 100"):
        run(scene, 2)
    scene.destroy()


def test_text_stays_text(falling, tmp_path):
    scene, _ = falling
    guarded = [
        "=1+1",
        "+a",
        "-a",
        "@SUM(A1)",
        "\t=1",
        " =1",
        "007",
        "1e5",
        "1-2",
        "TRUE",
        "'a",
        "#N/A",
        *("NA", "None", "null", "nan", "N/A", "", "Jan 5", "1-Mar", "SEPT2", "5 Jan 2020", "€5"),
    ]
    plain = ['a,"b"\nc', "größe", "2f85", "a=b", "a;=b", "marker_1", "nano", "decoy2"]
    texts = iter(guarded + plain)
    scene.add_recorder(lambda: {"=key": next(texts), "x": -1.5}, CSVFile(tmp_path / "a.csv"))
    run(scene, len(guarded + plain)), scene.stop_recording()
    table = pd.read_csv(tmp_path / "a.csv")
    assert list(table) == ["timestamp", "'=key", "x"] and (table.x == -1.5).all()
    assert list(table["'=key"]) == [f"'{text}" for text in guarded] + plain
    assert (tmp_path / "a.csv").read_bytes().startswith(b"\xef\xbb\xbf")


def test_data_of_any_form(falling, tmp_path):
    scene, _ = falling
    values = iter([(1, "a"), (2.5, "longer")])

    def data():
        number, text = next(values)
        return {"a": {"b": np.eye(2)}, "mixed": [number, text], "flag": True, "file": 0}

    scene.add_recorder(data, NPZFile(tmp_path / "a.npz"))
    named = CSVFile(tmp_path / "a.csv", header=["p", "q"], save_every_write=True)
    scene.add_recorder(lambda: (1, 2), named)
    run(scene, 2)
    assert list(csv.reader((tmp_path / "a.csv").read_text().splitlines()))[::2] == [
        ["timestamp", "p", "q"],
        ["0.02", "1", "2"],
    ]
    scene.add_recorder(data, CSVFile(tmp_path / "empty.csv"))
    scene.add_recorder(data, NPZFile(tmp_path / "empty.npz"))
    scene.stop_recording()
    arrays = np.load(tmp_path / "a.npz")
    assert arrays["a.b"].shape == (2, 2, 2) and arrays["flag"].dtype == bool
    assert list(arrays["mixed_0"]) == [1, 2.5] and list(arrays["mixed_1"]) == ["a", "longer"]
    assert pd.read_csv(tmp_path / "empty.csv").empty
    assert not np.load(tmp_path / "empty.npz")["timestamp"].size


def test_a_bad_sample_costs_no_other(falling, tmp_path):
    scene, _ = falling
    samples = [[1, 2], [1, 2, 3], None, {"timestamp": 1}, Rows(a=[1], b=[1, 2]), [3, 4]]
    scene.add_recorder(lambda: samples.pop(0), NPZFile(tmp_path / "a.npz"))
    scene.add_recorder(lambda: 0, CSVFile(tmp_path / "b.csv"))
    scene.step()
    for words in ("same keys and shapes", "NoneType", "two columns", "one length"):
        with pytest.raises(js.SceneError, match=words):
            scene.step()
    scene.step()
    for call, words in (
        (lambda: scene.add_recorder(np.zeros(3), CSVFile(tmp_path / "c.csv")), "without calling"),
        (lambda: scene.add_recorder(bool, "c.csv"), "CSVFile"),
        (lambda: scene.add_recorder(bool, CSVFile(tmp_path / "b.csv")), "being recorded"),
        (lambda: scene.add_recorder(bool, MPLLinePlot(save_to_filename="a.mp4")), "'png'"),
        (lambda: CSVFile(io.StringIO()), "binary"),
        (lambda: CSVFile("a.csv", hz=0), "hz"),
    ):
        with pytest.raises(js.SceneError, match=words):
            call()
    with pytest.raises(js.SerializationError, match="cannot be written"):
        scene.add_recorder(bool, NPZFile(tmp_path / "b.csv" / "c.npz"))
    scene.stop_recording()
    assert np.load(tmp_path / "a.npz")["data"].tolist() == [[1, 2], [3, 4]]
    assert len(pd.read_csv(tmp_path / "b.csv")) == 6


def test_files_are_finished_at_exit(tmp_path):
    output_of(
        """
        scene = js.Scene()
        scene.start_recording(js.recorders.TrajectoryFile(sys.argv[1] + "/a.mcap"))
        scene.add_recorder(scene.get_time, js.recorders.NPZFile(sys.argv[1] + "/a.npz"))
        scene.build(), scene.step()
        """,
        tmp_path,
    )
    assert len(js.Scene.load_trajectory(tmp_path / "a.mcap")) == 2
    assert len(np.load(tmp_path / "a.npz")["data"]) == 1


def test_joint_states(tmp_path):
    scene, robot, ball = playground(build=False)
    scene.add_recorder(joint_states(scene), CSVFile(tmp_path / "all.csv"))
    some = joint_states(scene, ["hopper"], max_joints=1, envs_idx=[1])
    scene.add_recorder(some, NPZFile(tmp_path / "some.npz"))
    scene.build(n_envs=2)
    robot.control_dofs_force([[1.0], [2.0]], [6])
    run(scene, 3), scene.stop_recording()
    table = pd.read_csv(tmp_path / "all.csv")
    assert len(table) == 3 * 2 * (robot.n_dofs + ball.n_dofs)
    last = table[(table.timestamp == table.timestamp.max()) & (table.joint == robot.joints[1].name)]
    np.testing.assert_allclose(last.position, robot.get_qpos()[:, 7], rtol=1e-6)
    np.testing.assert_allclose(last.velocity, robot.get_qvel()[:, 6], rtol=1e-6)
    assert list(last.force) == [1, 2] and list(last.env) == [0, 1]
    arrays = np.load(tmp_path / "some.npz")
    assert list(arrays["dof"]) == [*range(6)] * 3 and set(arrays["env"]) == {1}
    with pytest.raises(js.SceneError, match="Did you mean 'hopper'"):
        joint_states(scene, "hoper")


@pytest.mark.float32_first
@pytest.mark.parametrize("cone", ["pyramidal", "elliptic"])
def test_contact_forces_hold_a_box_on_a_slope(cone, precision):
    gravity = np.array([1.0, 2.0, -9.0])
    morph = js.morphs.Box(size=(0.2, 0.2, 0.1), pos=(0, 0, 0.05))
    scene, box = scene_of(
        js.morphs.Plane(), morph, gravity=gravity, contact_model="mujoco", cone=cone
    )
    run(scene, 150)
    rows, seen_from_floor = contact_points(scene, box)(), contact_points(scene, with_entity=box)()
    np.testing.assert_allclose(rows["force"].sum(axis=0), -box.get_mass() * gravity, atol=0.02)
    torque = np.cross(rows["position"] - box.get_com(), rows["force"]).sum(axis=0)
    assert np.abs(torque).max() < 0.01 and np.array_equal(rows["normal"], [[0, 0, 1]] * 4)
    np.testing.assert_allclose(rows["depth"], -2 * rows["position"][:, 2], atol=1e-6)
    assert set(seen_from_floor["entity_a"]) == {"plane_0"} and (rows["normal_force"] > 0).all()
    assert np.array_equal(seen_from_floor["force"], -rows["force"])


def test_contacts_are_filtered_by_entity_and_link(tmp_path):
    scene, robot, ball = playground(n_envs=2)
    ball.set_pos([[1, 0, 0.11], [1, 0, 5]])
    scene.add_recorder(contact_points(scene, "ball"), CSVFile(tmp_path / "ball.csv"))
    scene.add_recorder(contact_points(scene, ball), NPZFile(tmp_path / "ball.npz"))
    run(scene, 30), scene.stop_recording()
    table, arrays = pd.read_csv(tmp_path / "ball.csv"), np.load(tmp_path / "ball.npz")
    assert 0 < len(table) == len(arrays["force"]) < 30 and set(table.env) == {0}
    assert set(table.link_b) == set(arrays["link_b"]) == {"world"}
    assert set(contact_points(scene)()["link_a"]) == {"ball", "trunk", "leg"}
    assert set(contact_points(scene, robot, "leg")()["link_a"]) == {"leg"}
    assert list(contact_points(scene, with_link=robot.get_link("leg"), envs_idx=1)()["env"]) == [1]
    assert not len(contact_points(scene, ball, with_link=robot.get_link("leg"))()["env"])
    with pytest.raises(js.SceneError, match="name one entity"):
        contact_points(scene, link="leg")


def test_a_plot_shows_the_latest_samples_and_text_as_written(falling, tmp_path):
    scene, ball = falling
    options = MPLLinePlot(
        title=r"$\undefined$",
        labels={"pos": ["x", "_y", "$z^$"]},
        history_length=20,
        window_size=(400, 300),
        save_to_filename=tmp_path / "a.png",
        show_window=False,
    )
    with scene.add_recorder(
        lambda: {"pos": ball.get_pos(), "t": scene.get_time()}, options
    ) as plot:
        run(scene, 30)
        top, _ = plot.figure.axes
        assert list(top.lines[2].get_xdata()) == [k / 100 for k in range(11, 31)]
        assert top.lines[2].get_ydata()[-1] == ball.get_pos()[2]
        assert [text.get_text() for text in top.get_legend().get_texts()] == ["x", "_y", "$z^$"]
    assert PIL.Image.open(tmp_path / "a.png").size == (400, 300)


def test_a_plot_is_redrawn_while_it_runs(falling, monkeypatch):
    import matplotlib
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    scene, ball = falling
    matplotlib.use("agg")
    with pytest.warns(js.JaxsimWarning, match="no display"):
        scene.add_recorder(ball.get_pos, MPLLinePlot()).stop()
    drawn = []
    monkeypatch.setattr("matplotlib.figure.Figure.show", lambda self: None)
    monkeypatch.setattr(FigureCanvasAgg, "required_interactive_framework", "headless")
    monkeypatch.setattr(FigureCanvasAgg, "flush_events", lambda self: drawn.append(self.figure))
    with scene.add_recorder(ball.get_pos, MPLLinePlot()) as plot:
        scene.step()
        assert drawn == [plot.figure]


def test_rows_that_start_empty_line_up_and_are_readable_at_once(falling, tmp_path):
    scene, _ = falling
    samples = iter([Rows(p=[]), Rows(p=[[1.0, 2.0, 3.0]])])
    with scene.add_recorder(lambda: next(samples), CSVFile(tmp_path / "a.csv")):
        run(scene, 2)
        table = pd.read_csv(tmp_path / "a.csv")
    assert table.to_dict("records") == [{"timestamp": 0.02, "p_0": 1, "p_1": 2, "p_2": 3}]


def test_faults_of_a_log_show_early(falling, tmp_path):
    scene, ball = falling
    (tmp_path / "file").touch()
    plot = MPLLinePlot(save_to_filename=tmp_path / "file" / "a.png", show_window=False)
    with pytest.raises(js.SerializationError, match="cannot be written"):
        scene.add_recorder(ball.get_pos, plot)
    with pytest.raises(js.SerializationError, match="names a folder"):
        scene.add_recorder(ball.get_pos, CSVFile(f"{tmp_path}/new/"))
    with (
        scene.add_recorder(lambda: {"a": [1, 2], "a_0": 3}, CSVFile(tmp_path / "a.csv")),
        pytest.raises(js.SceneError, match="'a_0'"),
    ):
        scene.step()


def test_a_notebook_plot_catches_up_when_its_cell_ends(falling, monkeypatch):
    scene, ball = falling
    ipython = mock.MagicMock()
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    shown, events = ipython.display.DisplayHandle().update, ipython.get_ipython().events
    with scene.add_recorder(ball.get_pos, MPLLinePlot()) as plot:
        run(scene, 3)
        events.register.call_args.args[1](None)
        assert shown.call_args.args[0]["image/png"][:4] == b"\x89PNG"
        assert len(plot._sink.figure.axes[0].lines[0].get_xdata()) == 3
    events.unregister.assert_called_once_with(*events.register.call_args.args)
