"""The demo, and the package as a user installs it."""

import re
import subprocess
import sys
import time
from pathlib import Path

import mujoco
import numpy as np
import pytest

from jaxsim.__main__ import main

from .helpers import MODELS, gymnasium_file, mujoco_model, robot_data_file

ROOT = Path(__file__).parent.parent


def distance(printed):
    return float(re.search(r"travels (\S+) m", printed)[1])


def replayed(path, controls):
    m = mujoco_model(path)
    d = mujoco.MjData(m)
    for control in controls:
        d.ctrl = control
        mujoco.mj_step(m, d)
    return d.qpos[0] - m.qpos0[0]


def test_a_users_own_file(tmp_path, capsys):
    path = MODELS / "cartpole.xml"
    assert (
        main(
            [
                "demo",
                "--model",
                str(path),
                "--iterations",
                "15",
                "--starts",
                "2",
                "--out",
                str(tmp_path),
            ]
        )
        == 0
    )
    travelled = distance(capsys.readouterr().out)
    assert travelled > 0.5 and (tmp_path / "demo.png").read_bytes().startswith(b"\x89PNG")
    assert replayed(path, np.load(tmp_path / "controls.npy")) == pytest.approx(travelled, abs=0.01)


def test_a_missing_file_is_one_line_of_error(tmp_path, capsys):
    assert main(["demo", "--model", "absent.xml", "--out", str(tmp_path)]) == 1
    assert re.fullmatch(r"jaxsim: There is no file .*absent.xml.*\n", capsys.readouterr().err)


def test_importing_changes_no_setting_and_starts_no_backend():
    code = """
import sys, jax
before = dict(jax.config.values)
import jaxsim
assert all(jax.config.values[name] == value for name, value in before.items())
assert not {"mujoco", "trimesh", "matplotlib", "optax"} & set(sys.modules)
jax.config.update("jax_num_cpu_devices", 3)  # raises once a backend has started
"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)


def test_determinism_keeps_other_flags_and_is_refused_too_late_on_a_gpu():
    code = """
import os, jax, pytest, jaxsim as js
own = os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=3"
for _ in range(2):
    js.init(deterministic=True, compile_cache=False)
    assert len(jax.devices("cpu")) == 3
    assert os.environ["XLA_FLAGS"].count("exclude_nondeterministic_ops=true") == 1
os.environ["XLA_FLAGS"] = own
jax.default_backend = lambda: "gpu"
with pytest.raises(js.SceneError, match="already started"):
    js.init(deterministic=True)
"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)


@pytest.mark.validate
def test_a_urdf_with_no_floor_and_no_actuators(tmp_path, capsys):
    arguments = ["--model", robot_data_file("go2"), "--iterations", "100", "--starts", "4"]
    assert main(["demo", *arguments, "--out", str(tmp_path)]) == 0
    assert distance(capsys.readouterr().out) > 0.1


@pytest.mark.validate
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_cheetah_runs_from_an_install_outside_the_checkout(
    source, tmp_path, monkeypatch, record_property
):
    def run(*command):
        return subprocess.run(
            command, check=True, cwd=tmp_path, stdout=subprocess.PIPE, text=True
        ).stdout

    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    python, url = (
        str(tmp_path / "venv/bin/python"),
        ROOT.as_uri().replace("file://", "git+file://localhost"),
    )
    run(sys.executable, "-m", "venv", "venv")
    if source == "wheel":
        run(python, "-m", "pip", "wheel", "--quiet", "--no-deps", str(ROOT))
        url = next(tmp_path.glob("*.whl")).as_uri()
    run(python, "-m", "pip", "install", "--quiet", f"jaxsim-multiphysics[examples] @ {url}")
    began = time.perf_counter()
    travelled = distance(run(python, "-m", "jaxsim", "demo"))
    record_property("seconds", time.perf_counter() - began)
    in_mujoco = replayed(
        gymnasium_file("half_cheetah"), np.load(tmp_path / "demo-output/controls.npy")
    )
    record_property("metres", travelled)
    record_property("metres in MuJoCo", in_mujoco)
    assert travelled >= 1 and in_mujoco == pytest.approx(travelled, rel=0.2)
