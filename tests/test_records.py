"""`Struct` and `Static` behave as frozen dataclasses do."""

import copy
import dataclasses
import pickle

import jax
import pytest

from jaxsim.solvers.core.pytree import Static, Struct, array, static


class Grid(Static):
    shape: tuple
    periodic: bool = False


class Cells(Struct):
    grid: Grid = static()
    mass: float = array(0)
    heat: float | None = array(0, default=None)


class WetCells(Cells):
    water: float = array(0, default=0.5)


def test_fields_are_given_by_position_name_or_default():
    cells = WetCells(Grid((2,)), water=3.0, mass=1.0)
    assert jax.tree.leaves(cells) == [1.0, 3.0] and cells.heat is None
    assert cells.grid == Grid(periodic=False, shape=(2,)) != Grid((2,), True)
    assert cells.replace(heat=2.0).heat == 2.0 and cells.heat is None
    for twin in (copy.copy(cells), pickle.loads(pickle.dumps(cells)), jax.tree.map(abs, cells)):
        assert repr(twin) == repr(cells)


@pytest.mark.parametrize(
    ("values", "named"),
    [((), {}), ((1, 2, 3), {}), ((1,), {"shape": 1}), ((1,), {"size": 1}), ((), {"periodic": 1})],
)
def test_missing_spare_and_repeated_fields_are_refused(values, named):
    with pytest.raises(TypeError, match=r"Grid takes each of \['shape', 'periodic'\] once"):
        Grid(*values, **named)


@pytest.mark.parametrize("record", [Grid((2,)), Cells(Grid((2,)), 1.0)], ids=repr)
def test_nothing_can_be_assigned_or_deleted(record):
    for name in (dataclasses.fields(record)[0].name, "other"):
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(record, name, 0)
        with pytest.raises(dataclasses.FrozenInstanceError):
            delattr(record, name)
