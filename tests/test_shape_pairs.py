"""Every pair of shapes, dropped on each other side by side in one scene."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxsim as js

from .helpers import long, run, scene_of

# The attributes of each, and how far it reaches up and down.
SOLIDS = {
    "sphere": ('size=".05"', 0.05),
    "capsule": ('size=".04 .06" euler="90 0 0"', 0.04),
    "ellipsoid": ('size=".07 .06 .04"', 0.04),
    "cylinder": ('size=".06 .04"', 0.04),
    "box": ('size=".06 .07 .03"', 0.03),
    "mesh": ('mesh="frustum"', 0.04),
}
GROUNDS = {"plane": ('size="1 1 1"', 0.0), "hfield": ('hfield="mesa"', 0.02)}
PAIRS = [*itertools.product(GROUNDS, SOLIDS), *itertools.combinations_with_replacement(SOLIDS, 2)]


def all_pairs(write, law, tilt=0.0):
    """The first of each pair is held. The second is free if the first is flat, or else guided."""
    turns = np.arange(5) * 2 * np.pi / 5
    rims = [
        (r * np.cos(t), r * np.sin(t), z) for r, z in ((0.08, -0.04), (0.06, 0.04)) for t in turns
    ]
    mesa = np.pad(np.ones((3, 3)), 1)
    bodies, fixed = [], {}
    for i, (a, b) in enumerate(PAIRS):
        below, above = (a, b) if a in GROUNDS else (b, a)
        (first, top), (second, bottom) = (GROUNDS | SOLIDS)[below], SOLIDS[above]
        is_flat = below in (*GROUNDS, "cylinder", "box", "mesh")
        joint = "<freejoint/>" if is_flat else '<joint type="slide"/>'
        mask = f'contype="{1 << i % 31}" conaffinity="{1 << i % 31}"'
        height, x = top + bottom + 0.03, 0.4 * i
        fixed[i] = f'<geom type="{below}" {first} {mask} pos="{x} 0 0"/>'
        bodies.append(
            f'<body pos="{x + tilt / 2000} {tilt / 3000} {height}" euler="{tilt} {tilt / 2} 25">'
            f'{joint}<geom type="{above}" {second} {mask}/></body>'
        )
    path = write(f"""<mujoco><option timestep=".005"/><asset>
      <mesh name="frustum" vertex="{" ".join(map(str, np.ravel(rims)))}"/>
      <hfield name="mesa" nrow="5" ncol="5" size=".16 .16 .02 .1"
        elevation="{" ".join(map(str, mesa.ravel()))}"/></asset>
      <worldbody>{"".join(fixed.values())}{"".join(bodies)}</worldbody></mujoco>""")
    return scene_of(js.morphs.MJCF(file=path), contact_model=law)


@pytest.mark.validate
@pytest.mark.parametrize("law", ["coulomb", long("mujoco")])
@pytest.mark.float32_first
def test_each_comes_to_rest_on_the_other(write, law, precision, record_property):
    scene, world = all_pairs(write, law)
    start = np.asarray(scene.get_state().rigid.links_pos[1:])
    heights = np.array([run(scene, 1).rigid.links_pos[1:, 2] for _ in range(150)])
    depths = start[:, 2] - 0.03 - heights
    record_property("depth at rest, m", np.abs(depths[-1]).max())
    wrong = {pair: depth for pair, depth in zip(PAIRS, depths[-1]) if abs(depth) > 1e-3}
    assert not wrong
    assert np.abs(world.get_qvel()).max() < 1e-3
    if law == "coulomb":
        assert depths.max() < 1e-4  # not even as they land


@pytest.mark.validate
@pytest.mark.parametrize("law", ["coulomb", "mujoco"])
def test_each_has_the_gradient_of_its_landing(write, law, float64, record_property):
    scene, _ = all_pairs(write, law, tilt=10.0)
    model, start, n = scene.model, scene.get_state(), len(PAIRS)
    rng, geoms = np.random.default_rng(0), model.rigid.geoms
    owner = np.tile(np.arange(n), 2)
    grow, shift = rng.uniform(0.5, 1, (2 * n, 1)), 0.05 * rng.normal(size=(2 * n, 3))
    weights = rng.normal(size=(n, 7))

    @jax.jit
    def outcomes(t):
        own = t[owner, None]
        moved = geoms.replace(size=geoms.size * (1 + own * grow), pos=geoms.pos + own * shift)
        changed = model.replace(rigid=model.rigid.replace(geoms=moved))
        final = js.rollout(changed, start, n_steps=25)[0].rigid
        poses = jnp.concatenate([final.links_pos, 0.05 * final.links_quat], axis=1)[1:]
        return jnp.sum(poses * weights, axis=1)

    gradient = jax.jit(jax.grad(lambda t: outcomes(t).sum()))(jnp.zeros(n))
    differences = (outcomes(jnp.full(n, 1e-6)) - outcomes(jnp.full(n, -1e-6))) / 2e-6
    errors = np.abs(gradient / differences - 1)
    record_property("gradient error", errors.max())
    assert np.abs(differences).min() > 1e-4
    assert not {pair: error for pair, error in zip(PAIRS, errors.tolist()) if error > 1e-3}
