"""One measurement of one engine, in a process of its own: `python fluid_engines.py JOB`.

A block of water collapses, or an upright sheet falls and folds on the floor, in steps of ten
substeps. The result is printed as JSON. Only the engine that runs needs to be installed.
"""

import tempfile
import time

import numpy as np
from engines import report

SUBSTEPS = 10
DAM = {"dt": 3e-3, "steps": 60, "side": 0.4, "spacing": 0.0125}
SHEET = {"dt": 2e-3, "steps": 200, "cells": 33}


def timed(step, began, steps):
    """The time to the end of the first step, and the mean of the rest, rebuilt lists included."""
    step()
    start = time.perf_counter()
    for _ in range(steps - 1):
        step()
    return {
        "compile": start - began,
        "seconds": (time.perf_counter() - start) / (steps - 1) / SUBSTEPS,
    }


def dam(scale):
    """Its centre and size, and the far corner of its tank. A larger one is wider and no higher."""
    side, width = DAM["side"], DAM["side"] * scale
    return (side / 2, width / 2, side / 2), (side, width, side), (1, width, 1)


def our_scene(job):
    import jaxsim as js

    if job["solver"] == "cloth":
        scene = js.Scene(js.options.SimOptions(dt=SHEET["dt"], substeps=SUBSTEPS))
        scene.add_entity(js.morphs.Plane())
        cells = SHEET["cells"], (SHEET["cells"] + 1) * job["scale"] - 1
        width = cells[1] / cells[0]
        shape = js.morphs.Sheet(
            size=(width, 1), resolution=cells[::-1], pos=(0, 0, 0.51), euler=(86, 0, 0)
        )
        body = scene.add_entity(shape, js.materials.PBD.Cloth())
    else:
        pos, size, corner = dam(job["scale"])
        tank = js.options.SPHOptions(
            lower_bound=(0, 0, 0),
            upper_bound=corner,
            particle_size=DAM["spacing"],
            pressure_solver=job["solver"],
        )
        scene = js.Scene(js.options.SimOptions(dt=DAM["dt"], substeps=SUBSTEPS), sph_options=tank)
        body = scene.add_entity(js.morphs.Box(pos=pos, size=size), js.materials.SPH.Liquid())
    scene.build()
    return scene, body


def jaxsim(job):
    import jax

    import jaxsim as js

    js.init(compile_cache=False)
    began = time.perf_counter()
    scene, body = our_scene(job)
    figures = {"version": f"JAX {jax.__version__}", "count": body.n_particles}
    if job["scale"] != 1:
        return figures | growth(job, scene, began)
    figures |= timed(scene.step, began, (SHEET if job["solver"] == "cloth" else DAM)["steps"])
    return figures | {"height": float(body.get_com()[2])}


def growth(job, large, began):
    """Its time and memory over those of the usual size. Timed in turns, so drift slows both."""
    import jax

    import jaxsim as js

    large.step()
    figures, scenes = (
        {"compile": time.perf_counter() - began},
        (large, our_scene(job | {"scale": 1})[0]),
    )
    scenes[1].step()
    turns = np.array(
        [[seconds_of_step(scene) for scene in scenes] for _ in range(job["steps"])]
    ).sum(axis=0)
    sizes = []
    for scene in scenes:
        used = jax.jit(js.step).lower(scene.model, scene.get_state()).compile().memory_analysis()
        sizes.append(
            used.argument_size_in_bytes + used.output_size_in_bytes + used.temp_size_in_bytes
        )
    ratios = {"time": turns[0] / turns[1], "memory": sizes[0] / sizes[1]}
    return figures | {"seconds": turns[0] / job["steps"] / SUBSTEPS, "growth": ratios}


def seconds_of_step(scene):
    start = time.perf_counter()
    scene.step()
    return time.perf_counter() - start


def genesis(job):
    import genesis as gs

    gs.init(backend=gs.cpu, logging_level="error")
    began, spec = time.perf_counter(), SHEET if job["solver"] == "cloth" else DAM
    options = gs.options.SimOptions(dt=spec["dt"], substeps=SUBSTEPS)
    if job["solver"] == "cloth":
        size = gs.options.PBDOptions(particle_size=1 / SHEET["cells"])
        scene = gs.Scene(sim_options=options, pbd_options=size)
        scene.add_entity(gs.morphs.Plane())
        with tempfile.NamedTemporaryFile("w", suffix=".obj") as file:  # which Genesis meshes anew
            file.write("v -.5 -.5 0\nv .5 -.5 0\nv .5 .5 0\nv -.5 .5 0\nf 1 2 3\nf 1 3 4\n")
            file.flush()
            shape = gs.morphs.Mesh(file=file.name, pos=(0, 0, 0.51), euler=(86, 0, 0))
            body = scene.add_entity(shape, material=gs.materials.PBD.Cloth(rho=0.2))
    else:
        pos, size, corner = dam(1)
        tank = gs.options.SPHOptions(
            lower_bound=(0, 0, 0), upper_bound=corner, particle_size=DAM["spacing"]
        )
        scene = gs.Scene(sim_options=options, sph_options=tank)
        water = gs.materials.SPH.Liquid(mu=1e-3, surface_tension=0, sampler="regular")
        body = scene.add_entity(gs.morphs.Box(pos=pos, size=size), material=water)
    scene.build()
    figures = timed(scene.step, began, spec["steps"]) | {"version": gs.__version__}
    return figures | {
        "count": body.n_particles,
        "height": float(body.get_particles_pos()[..., 2].mean()),
    }


if __name__ == "__main__":
    report({"jaxsim": jaxsim, "genesis": genesis})
