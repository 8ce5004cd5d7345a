"""The code in the manual and the examples runs as written."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def python(*arguments, folder=ROOT):
    command = [sys.executable, "-W", "error::UserWarning", *arguments]
    return subprocess.run(command, check=True, cwd=folder, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.validate
@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```python" in p.read_text()], ids=lambda p: p.name
)
def test_code_blocks(page, tmp_path):
    code = "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.S))
    assert "nan" not in python("-c", code, folder=tmp_path)


@pytest.mark.validate
def test_friction_is_identified():
    found, truth = map(float, re.findall(r"\d\.\d+", python("examples/identify_friction.py")))
    assert found == pytest.approx(truth, rel=0.05)


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


@pytest.mark.validate
def test_stiffness_is_identified(tmp_path):
    output = python("examples/identify_stiffness.py", tmp_path / "a.png")
    rows = [list(map(float, re.findall(r"\d+", line))) for line in output.splitlines()]
    assert len(rows) == 2 and (tmp_path / "a.png").exists()
    for found, start, truth in rows:
        assert found == pytest.approx(truth, rel=0.02) and truth == 2 * start


@pytest.mark.validate
def test_the_crawler_learns(tmp_path):
    output = python("examples/soft_crawler.py", tmp_path / "a.png")
    first, best = map(float, re.findall(r"-?\d\.\d+", output))
    assert best > max(5 * abs(first), 0.1) and (tmp_path / "a.png").exists()


@pytest.mark.validate
def test_viscosity_is_identified(tmp_path):
    output = python("examples/identify_viscosity.py", tmp_path / "a.png")
    found, start, truth = map(float, re.findall(r"\d\.\d+", output))
    assert found == pytest.approx(truth, rel=0.02) and truth > 2 * start
    assert (tmp_path / "a.png").exists()


@pytest.mark.validate
@pytest.mark.parametrize("example", ["fling_cloth", "steer_smoke", "billiards"])
def test_a_target_is_reached(example, tmp_path):
    output = python(f"examples/{example}.py", tmp_path / "a.png")
    best, first = map(float, re.findall(r"\d\.\d+", output))
    assert best < 0.08 < first / 4 and (tmp_path / "a.png").exists()


@pytest.mark.validate
def test_the_duck_tumbles_alike_in_every_loop(tmp_path):
    output = python("examples/state_capture.py", "--picture", tmp_path / "a.png")
    sunk, *apart = map(float, re.findall(r"\d\.\d+", output))
    assert "3 loops of 180 steps: bit-identical" in output and (tmp_path / "a.png").exists()
    assert sunk < 2 and len(apart) == 2 and min(apart) > 0.01


@pytest.mark.validate
def test_a_push_is_found_from_out_of_contact(tmp_path):
    output = python("examples/push_from_afar.py", tmp_path / "a.png")
    best, first = map(float, re.findall(r"\d\.\d+", output))
    assert best < 0.01 and first > 0.2 and (tmp_path / "a.png").exists()


@pytest.mark.validate
def test_dough_is_pressed_into_a_wedge(tmp_path):
    output = python("examples/press_dough.py", tmp_path / "a.png")
    outside, outside_at_first, error, error_at_first = map(float, re.findall(r"\d+\.\d+", output))
    assert outside < 7 and outside_at_first > 18  # per cent; 22 of the block is outside
    assert error < error_at_first / 3 and (tmp_path / "a.png").exists()


@pytest.mark.validate
def test_a_pour_lands_in_the_cup(tmp_path):
    output = python("examples/pour.py", tmp_path / "a.png")
    best, first = map(float, re.findall(r"\d+\.\d+", output))
    assert best > 95 and first < 10 and (tmp_path / "a.png").exists()


@pytest.mark.validate
def test_the_panda_lifts_a_soft_cube(tmp_path):
    output = python("examples/panda_soft_cube.py", tmp_path / "a.png")
    lift, slip, side, gap, left, right, carried, weight = map(
        float, re.findall(r"\d+\.\d+", output)
    )
    assert lift > 0.14 and 0.7 * side < gap < 0.9 * side
    assert slip < 0.2  # mm; the cube creeps by about 0.1 in float32, and by 0.01 in float64
    servo = 200 * gap / 2 * 1e-3  # its gain, times the way that is left to each finger
    assert (left, right) == pytest.approx((servo, servo), rel=0.02)
    assert carried == pytest.approx(weight, rel=0.01) and (tmp_path / "a.png").exists()


@pytest.mark.validate
def test_the_panda_carries_a_cube_past_a_wall(tmp_path):
    output = python("examples/panda_pick.py", tmp_path / "a.png")
    miss, lag = map(float, re.findall(r"\d+\.\d+", output))
    assert miss < 5 and lag < 0.05  # mm, rad
    assert "touched in 0 of" in output and (tmp_path / "a.png").exists()


@pytest.mark.validate
def test_the_gallery_is_drawn(tmp_path):
    python("examples/gallery.py", tmp_path / "a.png", "--width", "180", "--spp", "2")
    red, green, _ = np.asarray(Image.open(tmp_path / "a.png"), int)[:, :180].transpose(2, 0, 1)
    assert (red > green + 80).sum() > 300 and (green > red + 40).sum() > 100  # cloth and jelly


@pytest.mark.validate
@pytest.mark.parametrize("seed", "012")
@pytest.mark.parametrize("example", ["swing_up", "identify_box", "panda_push"])
def test_a_task_is_solved_from_every_seed(example, seed, tmp_path, record_property):
    output = python(f"examples/{example}.py", tmp_path / "a.png", seed)
    numbers = np.array(re.findall(r"\d\.\d+", output), float)
    if example == "identify_box":
        numbers = np.abs(numbers[::3] / numbers[2::3] - 1)
    elif example == "panda_push":
        assert numbers[0] > 0.1
        numbers = numbers[1:]
    record_property("error", numbers.max())
    assert numbers.max() < 0.02 and (tmp_path / "a.png").exists()
