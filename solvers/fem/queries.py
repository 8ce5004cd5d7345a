"""What can be read of the FEM solver, in one environment."""

from jax import Array

from ..continuum.elasticity import ELASTICITY
from ..continuum.entities import fibres_of
from ..core import safe
from ..core.arrays import by_runs
from ..core.vector import Vec3
from .elements import elements_of
from .model import FEMModel
from .state import FEMSolverState


def masses(model: FEMModel, state: FEMSolverState) -> Array:
    """(vertices,) kg."""
    return elements_of(model).mass


def deformations(model: FEMModel, state: FEMSolverState) -> Array:
    """(elements, 3, 3)."""
    return elements_of(model).gradient(Vec3.of(state.pos)).array()


def volumes(model: FEMModel, state: FEMSolverState) -> Array:
    """(elements,) m^3; negative for one that is inverted."""
    elements = elements_of(model)
    return elements.volume * elements.gradient(Vec3.of(state.pos)).determinant()


def stresses(model: FEMModel, state: FEMSolverState) -> Array:
    """(elements, 3, 3) Cauchy's, in Pa. For the linear law it is the small-strain stress."""
    elements = elements_of(model)
    f, rate = (elements.gradient(Vec3.of(field)) for field in (state.pos, state.vel))
    fibres = fibres_of(model, model.structure.n_elements, state.actuation)
    stress = elements.stress(f, fibres, (f, rate))
    cauchy = stress @ f.transpose() * safe.divide(1.0, f.determinant())
    return by_runs(
        elements.runs, lambda kind, p, t: p if kind[0] == "linear" else t, stress, cauchy
    ).array()


def energies(model: FEMModel, state: FEMSolverState) -> Array:
    """(elements,) elastic, in J."""
    elements = elements_of(model)
    f = elements.gradient(Vec3.of(state.pos))
    return elements.volume * by_runs(
        elements.runs, lambda kind, *x: ELASTICITY[kind[0]].energy(*x), f, elements.lame
    )
