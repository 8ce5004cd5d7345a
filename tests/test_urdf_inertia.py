"""Inertias that are kept, and those that are repaired."""

import numpy as np
import pytest
import trimesh

import jaxsim as js

from .helpers import run, scene_of
from .urdf_text import BOX, body_of, inertial, joint, link, robot, shape

OF_BOX = np.array([0.13, 0.1, 0.05]) / 12  # the moments of each kilogram of BOX


def repaired(path, **arguments):
    with pytest.warns(js.JaxsimWarning, match="inertias were repaired") as caught:
        body = body_of(path, **arguments)
    (warning,) = caught
    return body, str(warning.message)


@pytest.mark.parametrize(
    ("mass", "moments"), [(1, (1, 2, 3)), (1e-9, (1e-20,) * 3), (2, (1e-9, 1, 1)), (0, (1, 1, 1))]
)
def test_a_possible_inertia_is_kept_to_the_bit(mass, moments, write):
    own = link("b", BOX, mass=inertial(mass, moments))
    body = body_of(write(robot(link("a"), own, joint("j", "fixed", "a", "b"))))
    assert body.links[1].mass == mass and np.array_equal(body.links[1].inertia, np.diag(moments))
    assert not body.remarks


@pytest.mark.parametrize(
    ("written", "shapes", "fault", "expected"),
    [
        ((0, 0, 0), BOX, "all-zero", 2 * OF_BOX),
        ((0, 0, 0), "", "all-zero", [8e-5] * 3),
        ((-1, -1, -1), BOX, "not positive definite", 2 * OF_BOX),
        ((0, 1, 1), BOX, "not positive definite", (0.002, 1.001, 1.001)),
        ((1, 1, 3), BOX, "triangle inequality", (1.5015, 1.5015, 3)),
    ],
)
def test_a_repair_keeps_the_mass_and_its_centre(written, shapes, fault, expected, write):
    text = robot(link("a", shapes, mass=inertial(2, written, 'xyz="1 2 3"')))
    body, message = repaired(write(text))
    assert fault in message and (body.links[0].mass, body.links[0].com) == (2, (1, 2, 3))
    np.testing.assert_allclose(body.links[0].inertia, np.diag(expected), atol=1e-12)


@pytest.mark.parametrize("written", ["", "<inertial/>", inertial(0, (0, 0, 0)), inertial(0)])
@pytest.mark.parametrize("collision", [True, False])
def test_a_moving_link_with_no_mass_weighs_as_its_shapes(written, collision, write):
    write(trimesh.creation.box((0.2, 0.1, 0.3)).export(file_type="stl"), "a.stl")
    above = shape('<mesh filename="a.stl"/>', 'xyz="0 0 0.3" rpy="0 0 1.5707963267948966"')
    body, _ = repaired(write(robot(link("a", BOX, above, mass=written))), collision=collision)
    whole = js.Scene().add_entity(js.morphs.Box(size=(0.1, 0.2, 0.6))).links[0].desc
    assert body.links[0].mass == pytest.approx(12)
    np.testing.assert_allclose(body.links[0].com, (0, 0, 0.15), atol=1e-7)
    np.testing.assert_allclose(body.links[0].inertia, whole.inertia, atol=1e-6)


def chain(*axes, root=None):
    """Massless links between hinges, and a weight at the end."""
    n = len(axes)
    links = [link("0", mass=root), *(link(i, mass="") for i in range(1, n)), link(n)]
    hinges = [joint(i, "continuous", i, i + 1, f'<axis xyz="{a}"/>') for i, a in enumerate(axes)]
    return robot(*links, *hinges)


def test_only_massless_links_that_make_the_mass_matrix_singular_get_ballast(write):
    x, y, z = "1 0 0", "0 1 0", "0 0 1"
    assert [item.mass for item in body_of(write(chain(x, y, z))).links] == [1, 0, 0, 1]
    locked, message = repaired(write(chain(z, y, z)))
    assert [item.mass for item in locked.links] == [1, 0.002, 0, 1] and "in '1'" in message
    assert not body_of(write(chain(x, root="")), fixed=True).remarks
    assert "fixed=True" in repaired(write(chain(x, root="")))[1]


FAULTS = ["", inertial(0, (0, 0, 0)), inertial(1, (0, 0, 0)), inertial(1, (-0.01, 0.01, 0.01))]
FAULTS = [*FAULTS, inertial(1, (0.01, 0.01, 0.1))] * 2
OFFSET = '<origin xyz="0.4 0 0" rpy="0.5 0 0"/><axis xyz="0 1 0"/>'
WRECK = robot(
    *(link(f"l{i}", BOX, mass=fault) for i, fault in enumerate(FAULTS)),
    *(joint(i, "continuous", f"l{i}", f"l{i + 1}", OFFSET) for i in range(len(FAULTS) - 1)),
    link("leaf", mass="") + joint("bare", "continuous", "l0", "leaf", OFFSET),
    link("frame", mass="") + joint("weld", "fixed", "l0", "frame"),
)


def test_one_warning_names_every_repaired_link(write):
    body, message = repaired(write(WRECK))
    assert [item.name for item in body.links if repr(item.name) not in message] == ["frame"]
    assert [remark.kind for remark in body.remarks] == ["repaired"] * 11


@pytest.mark.validate
def test_a_repaired_robot_falls_and_settles(write):
    with pytest.warns(js.JaxsimWarning):
        scene, wreck = scene_of(
            js.morphs.Plane(), js.morphs.URDF(file=write(WRECK), pos=(0, 0, 0.3))
        )
    assert np.linalg.eigvalsh(np.asarray(wreck.get_mass_mat(), float))[0] > 0
    assert run(scene, 500).status == 0
    assert 0.04 < wreck.get_com()[2] < 0.2 and np.abs(wreck.get_vel()).max() < 0.01
