"""One measurement of one engine, in a process of its own: `python deformable_engines.py JOB`.

A cube falls on the floor, in steps of ten substeps. The result is printed as JSON. Only the engine
that runs needs to be installed.
"""

import time
from functools import partial

import numpy as np
from engines import CORES, fastest, report

SUBSTEPS, WARM_UP, STEPS = 10, 5, 15
NU, RHO, CLEARANCE, SPEED = 0.2, 1000.0, 0.005, 0.5
MPM = {"dt": 2e-3, "E": 5e4, "side": 0.25, "cells": 64, "floor": 3 / 64}
FEM = {"dt": 1e-3, "E": 1e5, "side": 0.3}


def timed(step, began):
    """The time to the end of the first step, and the median of later ones, in contact."""
    step()
    figures, times = {"compile": time.perf_counter() - began}, []
    for _ in range(WARM_UP + STEPS - 1):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return figures | {"seconds": float(np.median(times[-STEPS:])) / SUBSTEPS}


def mpm_cube(job):
    """The centre and the size. Its side is a whole number of particles."""
    side = round(MPM["side"] * job["scale"] * 2 * MPM["cells"]) / (2 * MPM["cells"])
    return (0.5, 0.5, MPM["floor"] + CLEARANCE + side / 2), (side,) * 3


def our_scene(job):
    import jaxsim as js

    spec = MPM if job["solver"] == "mpm" else FEM
    options = js.options.SimOptions(dt=spec["dt"], substeps=SUBSTEPS)
    numbers = {"E": spec["E"], "nu": NU, "rho": RHO, "model": job["model"], "friction": 0}
    if job["solver"] == "mpm":
        # Genesis keeps its material three cells from each bound.
        lower, upper = (spec["floor"],) * 3, (1 - spec["floor"],) * 3
        domain = js.options.MPMOptions(lower_bound=lower, upper_bound=upper, grid_density=64)
        scene, (pos, size) = js.Scene(options, mpm_options=domain), mpm_cube(job)
        shape, material = js.morphs.Box(pos=pos, size=size), js.materials.MPM.Elastic(**numbers)
    else:
        scene, side = js.Scene(options), spec["side"] * job["scale"]
        scene.add_entity(js.morphs.Plane())
        cells, pos = round(15.6 * job["scale"]), (0, 0, CLEARANCE + side / 2)
        shape = js.morphs.Box(pos=pos, size=(side,) * 3, resolution=cells)
        material = js.materials.FEM.Elastic(**numbers)
    body = scene.add_entity(shape, material)
    scene.build()
    body.set_velocity((0, 0, -SPEED))
    return scene, body


def jaxsim(job):
    import jax

    import jaxsim as js

    js.init(compile_cache=False)
    began = time.perf_counter()
    scene, body = our_scene(job)
    figures = {"version": f"JAX {jax.__version__}", "count": len(body.get_material()["E"])}
    figures |= timed(scene.step, began)  # which waits for the status, and checks it
    figures["height"] = float(body.get_particles_pos()[:, 2].mean())
    return figures | (growth(job, scene) if job["scale"] != 1 else {})


def growth(job, large):
    """Its time over that of the usual size. Timed in turns, so that drift slows both alike."""
    import jaxsim as js

    scenes, ratios = (large, our_scene(job | {"scale": 1})[0]), {}
    ways = {
        "step": lambda scene: js.check(js.step(scene.model, scene.get_state())),
        "rollout": lambda scene: js.check(
            js.rollout(scene.model, scene.get_state(), n_steps=10)[0]
        ),
    }
    for name, way in ways.items():
        turns = [[fastest(partial(way, scene), 1)[0] for scene in scenes] for _ in range(6)]
        ratios[name] = float(np.median([a / b for a, b in turns[1:]]))
    return {"growth": ratios}


def genesis(job):
    import genesis as gs

    gs.init(backend=gs.cpu, logging_level="error")
    began, spec = time.perf_counter(), MPM if job["solver"] == "mpm" else FEM
    options = gs.options.SimOptions(dt=spec["dt"], substeps=SUBSTEPS)
    numbers = {"E": spec["E"], "nu": NU, "rho": RHO}
    if job["solver"] == "mpm":
        domain = gs.options.MPMOptions(
            lower_bound=(0, 0, 0), upper_bound=(1, 1, 1), grid_density=64, particle_size=1 / 128
        )
        scene, (pos, size) = gs.Scene(sim_options=options, mpm_options=domain), mpm_cube(job)
        material = gs.materials.MPM.Elastic(sampler="regular", model="corotation", **numbers)
        body = scene.add_entity(gs.morphs.Box(pos=pos, size=size), material=material)
    else:
        scene, side = gs.Scene(sim_options=options), spec["side"]
        scene.add_entity(gs.morphs.Plane())
        pos = (0, 0, CLEARANCE + side / 2)
        shape = gs.morphs.Box(pos=pos, size=(side,) * 3, maxvolume=3e-6, nobisect=False)
        material = gs.materials.FEM.Elastic(model=job["model"], friction_mu=0, **numbers)
        body = scene.add_entity(shape, material=material)
    scene.build()
    body.set_velocity((0, 0, -SPEED))
    figures = timed(scene.step, began)
    count = body.n_particles if job["solver"] == "mpm" else body.n_elements
    points = body.get_particles_pos() if job["solver"] == "mpm" else body.get_verts_pos()
    height = float(points[..., 2].mean())
    return figures | {"version": gs.__version__, "count": count, "height": height}


def taichi(job):
    """MLS-MPM as its textbooks have it: a dense grid, and the floor as a condition on nodes."""
    import taichi as ti

    ti.init(arch=ti.cpu, cpu_max_num_threads=CORES, log_level=ti.ERROR, offline_cache=False)
    began, cells, dt = time.perf_counter(), MPM["cells"], MPM["dt"] / SUBSTEPS
    centre, size = mpm_cube(job)
    n, volume = round(size[0] * 2 * cells), (0.5 / cells) ** 3
    points = (np.indices((n, n, n)).reshape(3, -1).T + (1 - n) / 2) / (2 * cells) + centre
    mu = MPM["E"] / (2 + 2 * NU)
    la = 2 * mu * NU / (1 - 2 * NU)
    vector, matrix = ti.types.vector(3, float), ti.types.matrix(3, 3, float)
    particles = ti.Struct.field({"x": vector, "v": vector, "C": matrix, "F": matrix}, shape=n**3)
    nodes = ti.Vector.field(4, float, (cells,) * 3)
    particles.x.from_numpy(points.astype("f"))
    particles.v.from_numpy(np.tile(np.float32([0, 0, -SPEED]), (n**3, 1)))
    particles.F.from_numpy(np.tile(np.eye(3, dtype="f"), (n**3, 1, 1)))

    @ti.func
    def stencil(x):
        low = int(x * cells - 0.5)
        at = x * cells - low
        return (
            low,
            at,
            ti.Matrix.rows([(1.5 - at) ** 2 / 2, 0.75 - (at - 1) ** 2, (at - 0.5) ** 2 / 2]),
        )

    @ti.kernel
    def substep():
        for node in ti.grouped(nodes):
            nodes[node] = 0
        for i in particles:
            p, unit = particles[i], ti.Matrix.identity(float, 3)
            stress = mu * (p.F @ p.F.transpose() - unit) + la * ti.log(p.F.determinant()) * unit
            affine = volume * (RHO / cells * p.C - 4 * dt * cells * stress)
            low, at, w = stencil(p.x)
            for a, b, c in ti.static(ti.ndrange(3, 3, 3)):
                share = RHO * volume * p.v + affine @ (vector(a, b, c) - at)
                load = ti.Vector([share[0], share[1], share[2], RHO * volume])
                nodes[low + ti.Vector([a, b, c])] += w[a, 0] * w[b, 1] * w[c, 2] * load
        for node in ti.grouped(nodes):
            if nodes[node][3] > 0:
                v = nodes[node] / nodes[node][3]
                v[2] -= 9.81 * dt
                if node[2] <= 3:
                    v[2] = ti.max(v[2], 0)
                nodes[node] = v
        for i in particles:
            low, at, w = stencil(particles[i].x)
            mean, slope = vector(0), matrix(0)
            for a, b, c in ti.static(ti.ndrange(3, 3, 3)):
                share = w[a, 0] * w[b, 1] * w[c, 2] * nodes[low + ti.Vector([a, b, c])].xyz
                mean += share
                slope += 4 * cells * share.outer_product(vector(a, b, c) - at)
            particles[i].v, particles[i].C = mean, slope
            particles[i].x += dt * mean
            particles[i].F += dt * slope @ particles[i].F

    def step():
        for _ in range(SUBSTEPS):
            substep()
        ti.sync()

    figures = timed(step, began) | {"version": ".".join(map(str, ti.__version__)), "count": n**3}
    return figures | {"height": float(particles.x.to_numpy()[:, 2].mean())}


if __name__ == "__main__":
    report({"jaxsim": jaxsim, "genesis": genesis, "taichi": taichi})
