"""Killed processes, full disks, and files that are damaged or made to do harm."""

import io
import json
import signal
import struct
import time
import warnings
import zlib

import numpy as np
import pytest
import zstandard
from mcap import records
from mcap.reader import make_reader
from mcap.writer import Writer

import jaxsim as js
from jaxsim.io import container, writer
from jaxsim.io.container import Channel, Message

from .helpers import child, output_of, playground, run


@pytest.fixture(scope="module")
def scene():
    scene, _, ball = playground()
    ball.set_mass(2.0), ball.user_data.update(a=np.arange(4.0))
    run(scene, 20)
    return scene


def checkpoint_of(scene):
    file = io.BytesIO()
    scene.save_checkpoint(file)
    return file.getvalue()


def test_flips_and_truncations_give_an_error_or_the_same_scene(scene, record_property):
    data, expected, rng = checkpoint_of(scene), scene.snapshot(), np.random.default_rng(0)
    same = 0
    for trial in range(2000):
        damaged = bytearray(data)
        for _ in range((0, 1, 1, 2)[trial % 4]):
            damaged[rng.integers(len(data))] ^= 1 << rng.integers(8)
        if trial % 4 == 0 or trial % 40 == 1:
            del damaged[rng.integers(len(data)) :]
        try:
            with warnings.catch_warnings(action="ignore", category=js.JaxsimWarning):
                loaded = js.Scene.load_checkpoint(io.BytesIO(damaged))
        except js.SerializationError:
            continue
        assert loaded.snapshot() == expected, trial
        same += 1
    assert 100 < same < 1500  # both outcomes were exercised
    record_property("damaged files that opened whole", same)


def test_a_cut_recording_opens_with_every_finished_chunk(tmp_path):
    scene, path = playground()[0], tmp_path / "run.mcap"
    with scene.start_recording(js.recorders.TrajectoryFile(path)):
        states = [scene.get_state(), *(run(scene, 1) for _ in range(400))]
    data = path.read_bytes()
    chunks = make_reader(io.BytesIO(data)).get_summary().chunk_indexes
    chunks = [c for c in chunks if Channel.FRAMES in c.message_index_offsets]
    assert len(chunks) > 3
    for before, chunk in zip(chunks, chunks[1:]):  # noqa: RUF007
        end = chunk.chunk_start_offset + chunk.chunk_length
        for cut, last in ((end - 1, before.message_end_time), (end, chunk.message_end_time)):
            with pytest.warns(js.JaxsimWarning, match=f"the {last + 1} frames"):
                assert js.states_equal(
                    js.Scene.load_trajectory(io.BytesIO(data[:cut]))[-1], states[last]
                )


RECORDER = """
    import time
    from tests.helpers import playground
    scene, robot, _ = playground()
    scene.step(), scene.reset()
    scene.start_recording(js.recorders.TrajectoryFile(sys.argv[1]))
    for i in range(10**9):
        print(i, time.time(), flush=True)
        time.sleep(float(sys.argv[2]))
        scene.step()
"""


@pytest.mark.validate
@pytest.mark.parametrize("trials", [3, pytest.param(50, marks=pytest.mark.validate)])
def test_a_killed_recording_opens_and_loses_at_most_a_second(tmp_path, trials, record_property):
    rng, worst, scene = np.random.default_rng(trials), 0.0, playground()[0]
    states = [scene.get_state()]
    for trial in range(trials):
        path, pause = tmp_path / f"{trial}.mcap", (0.001, 0.05, 30)[trial % 3]
        with child(RECORDER, path, pause) as process:
            lines = [process.stdout.readline()]
            time.sleep(rng.uniform(0, 2))
            process.send_signal(signal.SIGKILL)
            killed = time.time()
            lines += process.stdout.readlines()
        with pytest.warns(js.JaxsimWarning, match="cut short"):
            trajectory = js.Scene.load_trajectory(path)
        states += [run(scene, 1) for _ in range(len(trajectory) - len(states))]
        assert js.states_equal(trajectory[-1], states[len(trajectory) - 1])
        lost = [killed - float(line.split()[1]) for line in lines[len(trajectory) :]]
        worst = max([worst, *lost])
    assert worst < 1
    record_property("longest loss, s", worst)


def test_waiting_frames_reach_the_file_with_no_further_step(tmp_path):
    scene, path = playground()[0], tmp_path / "run.mcap"
    with scene.start_recording(js.recorders.TrajectoryFile(path)):
        size = path.stat().st_size
        run(scene, 1)
        deadline = time.monotonic() + 30
        while path.stat().st_size == size and time.monotonic() < deadline:
            time.sleep(0.05)
        with pytest.warns(js.JaxsimWarning, match="still being written"):
            assert len(js.Scene.load_trajectory(path)) == 2


def test_a_full_disk_or_a_kill_leaves_the_old_checkpoint(scene, tmp_path):
    path = tmp_path / "a.mcap"
    scene.save_checkpoint(path)
    before = path.read_bytes()
    code = """
        import os, resource, signal, pytest
        scene = js.Scene.load_checkpoint(sys.argv[1] + "/a.mcap")
        scene.step()
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, -1))
        with pytest.raises(js.SerializationError, match="unchanged"):
            scene.save_checkpoint(sys.argv[1] + "/a.mcap")
        assert os.listdir(sys.argv[1]) == ["a.mcap"]
        resource.setrlimit(resource.RLIMIT_FSIZE, (40000, -1))
        scene.start_recording(js.recorders.TrajectoryFile(sys.argv[1] + "/run.mcap"))
        with pytest.raises(js.SerializationError, match="can still be opened"):
            for _ in range(5000):
                scene.step()
        assert not scene.recorders
        scene.step()
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, -1))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # now the write itself kills the process
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        scene.save_checkpoint(sys.argv[1] + "/a.mcap")
    """
    with child(code, tmp_path) as process:
        assert process.wait() == -signal.SIGXFSZ
    assert path.read_bytes() == before
    with pytest.warns(js.JaxsimWarning, match="cut short"):
        assert len(js.Scene.load_trajectory(tmp_path / "run.mcap")) > 10


def file_with_chunk(stored, size):
    """A sound file in which the manifest's chunk has these bytes, and claims this size."""
    honest = container.pack([Message(Channel.MANIFEST, b"{}")])
    data = container.encoded(records.Chunk("zstd", stored, 0, 0, zlib.crc32(b""), size))
    return writer.to_bytes([honest._replace(data=data)])


def test_bombs_and_false_sizes_are_refused_under_a_memory_cap(scene, tmp_path):
    def zeros(size, stated):
        packer = zstandard.ZstdCompressor(level=1).compressobj(size if stated else -1)
        block = bytes(1 << 24)
        return b"".join(packer.compress(block) for _ in range(size >> 24)) + packer.flush()

    good, bomb = checkpoint_of(scene), zeros(2 << 30, stated=True)
    head = good[: good.index(struct.pack("<B", 6), good.index(b"frames"))]
    document = json.loads(scene.snapshot_json())
    document["manifest"]["n_envs"] = 10**12
    files = {
        "honest bomb": file_with_chunk(bomb, 2 << 30),
        "bomb that claims little": file_with_chunk(bomb, 100),
        "bomb of no stated size": file_with_chunk(zeros(2 << 30, stated=False), 100),
        "past the limit": file_with_chunk(bytes(100), 1 << 60),
        "long record": head + struct.pack("<BQ", 6, 1 << 40) + bytes(100),
        "long header": container.MAGIC + struct.pack("<BQ", 1, 1 << 62) + bytes(100),
        "huge batch": json.dumps(document).encode(),
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    output = output_of(
        """
        import pathlib, resource
        from tests.helpers import playground
        playground()
        pages = int(pathlib.Path("/proc/self/statm").read_text().split()[0])
        cap = pages * resource.getpagesize() + (256 << 20)
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
            data = path.read_bytes()
            try:
                js.Scene.restore_json(data) if data[:1] == b"{" else js.Scene.load_checkpoint(path)
            except js.SerializationError as error:
                print(error)
        """,
        tmp_path,
    )
    assert len(output.splitlines()) == len(files) and "Memory" not in output
    assert output.count("past the limit") == 4


def test_arrays_that_compress_like_a_bomb_still_open():
    scene = js.Scene()
    scene.user_data["zeros"] = np.zeros(1 << 22)
    assert len(js.Scene.restore(scene.snapshot()).user_data["zeros"]) == 1 << 22


def test_newer_and_foreign_files_are_named_as_such(scene):
    newer = checkpoint_of(scene).replace(b"format\x01\0\0\x001", b"format\x01\0\0\x002")
    foreign = io.BytesIO()
    other = Writer(foreign)
    other.start(profile="ros2"), other.finish()
    for data, words in ((newer, "format 2.*Upgrade"), (foreign.getvalue(), "MCAP, but not")):
        with pytest.raises(js.SerializationError, match=words):
            js.Scene.restore(data)
    with pytest.raises(js.SerializationError, match=r"format 2.*Upgrade"):
        js.Scene.restore_json(scene.snapshot_json().replace('"format": 1', '"format": 2'))


def test_a_file_can_name_no_code_and_must_hold_every_array(scene):
    def load(change):
        document = json.loads(scene.snapshot_json())
        change(document)
        return js.Scene.restore_json(json.dumps(document))

    for change, words in (
        (
            lambda d: d["description"]["entities"][1]["morph"].update({"$type": "os.system"}),
            "os.sys",
        ),
        (lambda d: d["frames"]["time"].update(dtype="object"), "type object"),
        (lambda d: d["frames"].pop("rigid.qvel"), r"'rigid\.qvel' is missing"),
        (lambda d: d["frames"].update(extra=d["frames"]["time"]), "'extra'"),
        (lambda d: d["description"]["entities"].pop(), "invalid|laid out"),
    ):
        with pytest.raises(js.SerializationError, match=words):
            load(change)
    rebuilt = load(lambda d: d["frames"].update({"cache/new": d["frames"].pop("cache/rigid.qacc")}))
    assert {d.field for d in js.state_diff(rebuilt.get_state(), scene.get_state())} == {"qacc"}
