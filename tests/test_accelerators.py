"""The programs that a GPU or a TPU is given. They are lowered for those, and run on the CPU."""

import re

import jax
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import jaxsim as js
from jaxsim.sim.solvers import SOLVERS

from .contract_cases import Subject, inputs
from .helpers import assert_close, central_difference, scene_of


@pytest.fixture
def pretend(monkeypatch):
    """Have the solvers choose their loops and tiles as on an accelerator."""

    def as_on_a_gpu():
        jax.clear_caches()
        monkeypatch.setattr(jax, "default_backend", lambda: "gpu")

    yield as_on_a_gpu
    jax.clear_caches()


@pytest.mark.thorough
def test_a_step_and_a_gradient_lower_for_cuda_and_tpu(case, pretend):
    s = Subject(case, 2)
    (model, start), structure = (s.model, s.start), jax.tree.structure((s.model, s.start))
    pretend()

    def both(leaves, xs):
        given = structure.unflatten(leaves)
        slopes = jax.grad(s.loss, (0, 1, 2), allow_int=True)(*given, xs)
        return [x for x in jax.tree.leaves((js.step(*given), slopes)) if x.dtype.kind != "V"]

    export = jax.export.export(jax.jit(both), platforms=["cuda", "tpu"])
    with jax.enable_x64(True):  # in which a stray float64 would show
        program = export(jax.tree.leaves((model, start)), inputs(3, 2).astype("float32"))
    code = [line.partition(" loc(")[0] for line in program.mlir_module().splitlines()]
    code = [line for line in code if not line.startswith("#loc")]
    assert any("stablehlo.while" in line for line in code)
    assert not [
        line for line in code if re.search(r"callback|stablehlo\.(send|recv|..?.feed)", line)
    ]
    assert not [line for line in code if "xf64>" in line]
    assert all("HIGHEST" in line for line in code if re.search("dot_general|convolution", line))


@pytest.mark.thorough
def test_the_loops_of_an_accelerator_give_the_same_motion(case, pretend):
    s = Subject(case, 2)
    xs = inputs(5, 2)
    expected, _ = js.rollout(s.model, s.start, xs, control=s.drive)
    pretend()
    final, _ = js.rollout(s.model, s.start, xs, control=s.drive)
    assert not final.status.any()
    for name, _ in s.model.substeps:
        for field in SOLVERS[name].motion:
            assert_close(*(getattr(getattr(x, name), field) for x in (final, expected)), 1e-3)


@pytest.mark.validate
def test_large_hulls_land_alike_pair_by_pair_and_all_at_once(write, pretend, float64):
    egg = Rotation.random(60, np.random.default_rng(0)).apply([1, 0, 0]) * [0.07, 0.05, 0.05]
    bodies = (
        f'<body pos="{x} 0 {z}"><freejoint/><geom type="mesh" mesh="egg"/></body>'
        for x, z in ((0, 0.06), (0.5, 0.115))
    )
    path = write(f"""<mujoco><option timestep=".005"/>
      <asset><mesh name="egg" vertex="{" ".join(map(str, egg.ravel()))}"/></asset>
      <worldbody><geom type="plane" size="1 1 1"/><geom type="mesh" mesh="egg" pos=".5 0 0"/>
      {"".join(bodies)}</worldbody></mujoco>""")
    scene, world = scene_of(js.morphs.MJCF(file=path), n_envs=2, contact_model="coulomb")
    assert scene.model.rigid.polytopes.are_long
    speeds, way = 0.05 * np.random.default_rng(1).normal(size=(2, 2, 12))

    def outcome(speeds):
        start = world.set_qvel(speeds, state=scene.get_state())
        return world.get_qpos(state=js.rollout(scene.model, start, n_steps=20)[0]).sum()

    in_turn = jax.jit(jax.value_and_grad(outcome))
    expected = central_difference(lambda x: in_turn(x)[0], speeds, way, 1e-6)
    value, slopes = in_turn(speeds)
    np.testing.assert_allclose(np.sum(slopes * way), expected, rtol=1e-4)
    pretend()
    np.testing.assert_allclose(jax.jit(outcome)(speeds), value, atol=1e-6)
