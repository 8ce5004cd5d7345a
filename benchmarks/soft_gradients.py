"""What a gradient costs in MPM, FEM, cloth and SPH. Run it with `make benchmark-gradients`.

The scenes are those of the other benchmarks. The loss is the final height, by the first velocity.
"""

import argparse
import sys
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import jaxsim as js

sys.path.insert(0, str(Path(__file__).parent))

import deformable_engines
import fluid_engines

SCENES = {
    "MPM": (deformable_engines, {"solver": "mpm", "model": "corotated"}),
    "FEM": (deformable_engines, {"solver": "fem", "model": "stable_neohookean"}),
    "cloth": (fluid_engines, {"solver": "cloth"}),
    "WCSPH": (fluid_engines, {"solver": "WCSPH"}),
}
STEPS, LONG = 10, 400


def seconds(program, x):
    began = time.perf_counter()
    assert np.isfinite(program(x)).all()
    return time.perf_counter() - began


def measure(name, memory):
    module, job = SCENES[name]
    scene, body = module.our_scene(job | {"scale": 1})
    velocity = jnp.array([0, 0, -0.5])

    def compiled(transform, n_steps):
        def height(velocity):
            start = body.set_velocity(velocity, state=scene.get_state())
            final, _ = js.rollout(scene.model, start, n_steps=n_steps)
            return body.get_com(model=scene.model, state=final)[2]

        return jax.jit(transform(height)).lower(velocity).compile()

    programs = compiled(lambda fn: fn, STEPS), compiled(jax.grad, STEPS)
    turns = np.array([[seconds(program, velocity) for program in programs] for _ in range(3)])
    cells = [name, f"{np.median(turns[:, 1] / turns[:, 0]):.1f}"]
    for n_steps in (LONG, 16 * LONG) if memory else ():
        cells.append(
            f"{compiled(jax.grad, n_steps).memory_analysis().temp_size_in_bytes / 1e6:.0f}"
        )
    print("|", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SCENES, default=list(SCENES))
    parser.add_argument("--quick", action="store_true", help="leave out the memory")
    given = parser.parse_args()
    js.init()
    print(f"| solver | forward passes | MB for {LONG} steps | for {16 * LONG} |\n|---|--:|--:|--:|")
    for name in given.only:
        measure(name, not given.quick)


if __name__ == "__main__":
    main()
