"""One measurement of one engine, in a process of its own: `python coupled_engines.py JOB`.

Some bodies fall on each other in a box with walls. The result is printed as JSON. Only the engine
that runs needs to be installed.
"""

import time

import numpy as np
from engines import report

FLOOR = 3 / 64  # Genesis keeps its MPM material three cells from each bound
SUBSTEPS = 10
DT = {"mpm": 2e-3, "sph": 3e-3}
SPACING = {"mpm": 1 / 128, "sph": 0.0125}
BLOCK = {"mpm": (0.375, 0.375, 0.125), "sph": (0.5, 0.5, 0.2)}
JELLY = {"E": 5e4, "nu": 0.2, "rho": 1000.0}
RADIUS, SIDE, DENSITY = 0.06, 0.1, 700.0


def block(solver):
    size = BLOCK[solver]
    return {"size": size, "pos": (0.5, 0.5, FLOOR + size[2] / 2)}


def falling(morphs, solver):
    """A ball and a tilted box, just over the block."""
    top = FLOOR + BLOCK[solver][2]
    return [
        morphs.Sphere(radius=RADIUS, pos=(0.41, 0.5, top + RADIUS + 0.01)),
        morphs.Box(size=(SIDE,) * 3, pos=(0.59, 0.5, top + 0.075), euler=(15, 0, 20)),
    ]


def tank(solver):
    half = 0.5 - FLOOR if solver == "mpm" else BLOCK["sph"][0] / 2
    return {
        "lower_bound": (0.5 - half, 0.5 - half, FLOOR),
        "upper_bound": (0.5 + half,) * 2 + (0.9,),
    }


def our_members(js, work):
    """The morphs and materials of each solver."""
    morphs, made_of, (upper, lower) = js.morphs, js.materials, work.split("+")
    below = {"mpm": made_of.MPM.Elastic(**JELLY), "sph": made_of.SPH.Liquid()}[lower]
    top = FLOOR + BLOCK[lower][2]
    soft = morphs.Box(size=(0.15, 0.15, 0.1), pos=(0.5, 0.5, top + 0.06), resolution=10)
    sheet = morphs.Sheet(size=(0.3, 0.3), pos=(0.5, 0.5, top + 0.02), resolution=24)
    lump = morphs.Box(size=(0.15, 0.15, 0.1), pos=(0.5, 0.5, top + 0.07))
    above = {
        "rigid": [(shape, made_of.Rigid(rho=DENSITY)) for shape in falling(morphs, lower)],
        "fem": [(soft, made_of.FEM.Elastic(E=5e4, rho=DENSITY))],
        "pbd": [(sheet, made_of.PBD.Cloth())],
        "mpm": [(lump, made_of.MPM.Elastic(**JELLY))],
    }[upper]
    return above, [(morphs.Box(**block(lower)), below)]


def our_scene(js, members, lower, substeps):
    scene = js.Scene(
        js.options.SimOptions(dt=DT[lower] if substeps else 0.01, substeps=substeps),
        mpm_options=js.options.MPMOptions(**tank("mpm"), grid_density=64),
        sph_options=js.options.SPHOptions(**tank("sph"), particle_size=SPACING["sph"]),
    )
    scene.add_entity(js.morphs.Plane(pos=(0, 0, FLOOR)))
    entities = [scene.add_entity(*member) for member in members]
    scene.build()
    return scene, entities


def seconds_of(step):
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


def timed(step, began, steps):
    step()
    compiled = time.perf_counter() - began
    return {"compile": compiled, "seconds": np.mean([seconds_of(step) for _ in range(steps)])}


def five_solvers(js):
    morphs, made_of = js.morphs, js.materials
    scene = js.Scene()
    scene.add_entity(morphs.Plane())
    stuffs = [
        made_of.Rigid(),
        made_of.MPM.Elastic(),
        made_of.FEM.Elastic(E=1e5),
        made_of.SPH.Liquid(),
    ]
    for i, stuff in enumerate(stuffs):
        scene.add_entity(morphs.Box(size=(0.1,) * 3, pos=(0, 0, 0.05 + 0.11 * i)), stuff)
    scene.add_entity(morphs.Sheet(size=(0.3, 0.3), pos=(0, 0, 0.46)), made_of.PBD.Cloth())
    scene.build()
    return scene


def jaxsim(job):
    import jax

    import jaxsim as js

    js.init(compile_cache=job["parts"])  # those rows report no compile time, and share programs
    began, figures = time.perf_counter(), {"version": f"JAX {jax.__version__}"}
    if job["work"] == "five":
        return figures | timed(five_solvers(js).step, began, job["steps"])
    lower, (above, below) = job["work"].split("+")[1], our_members(js, job["work"])
    if not job["parts"]:
        scene, (ball, _, body) = our_scene(js, above + below, lower, SUBSTEPS)
        figures |= timed(scene.step, began, job["steps"])
        return figures | {"count": body.n_particles, "height": float(ball.get_pos()[2])}
    scenes = [our_scene(js, members, lower, None)[0] for members in (above + below, above, below)]
    turns = np.array(
        [[seconds_of(scene.step) for scene in scenes] for _ in range(job["steps"] // 2)]
    )
    counts = [dict(scene.model.substeps) for scene in scenes]
    return figures | {"seconds": turns[1:].mean(axis=0).tolist(), "substeps": counts}


def genesis(job):
    import genesis as gs

    gs.init(backend=gs.cpu, logging_level="error")
    began, lower = time.perf_counter(), job["work"].split("+")[1]
    if lower == "mpm":
        whole = {"lower_bound": (0, 0, 0), "upper_bound": (1, 1, 1), "grid_density": 64}
        options = {"mpm_options": gs.options.MPMOptions(**whole, particle_size=SPACING["mpm"])}
        material = gs.materials.MPM.Elastic(sampler="regular", model="corotation", **JELLY)
    else:
        options = {
            "sph_options": gs.options.SPHOptions(**tank("sph"), particle_size=SPACING["sph"])
        }
        material = gs.materials.SPH.Liquid(mu=1e-3, surface_tension=0, sampler="regular")
    scene = gs.Scene(sim_options=gs.options.SimOptions(dt=DT[lower], substeps=SUBSTEPS), **options)
    scene.add_entity(gs.morphs.Plane(pos=(0, 0, FLOOR)))
    rigid = gs.materials.Rigid(rho=DENSITY, needs_coup=True)
    ball, _ = (scene.add_entity(shape, material=rigid) for shape in falling(gs.morphs, lower))
    body = scene.add_entity(gs.morphs.Box(**block(lower)), material=material)
    scene.build()
    figures = timed(scene.step, began, job["steps"]) | {"version": gs.__version__}
    return figures | {"count": body.n_particles, "height": float(ball.get_pos()[2])}


if __name__ == "__main__":
    report({"jaxsim": jaxsim, "genesis": genesis})
