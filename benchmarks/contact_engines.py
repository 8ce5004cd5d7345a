"""One measurement of one engine, in a process of its own: `python contact_engines.py JOB`.

Cubes fall from a loose lattice and heap on a plane. The time of a step and the final poses, as rows
of a position and a wxyz quaternion, are printed as JSON. Only the engine that runs needs to be
installed.
"""

import importlib.metadata
import math
import time

import numpy as np
from engines import CORES, fastest, report

DT, SIDE, FRICTION, DENSITY, LAYERS = 0.01, 0.1, 0.5, 1000, 5
PITCH, JITTER = 0.2, 0.013  # their difference leaves a cube's diagonal between any two centres
REPEATS = 3
# The fewest iterations found that leave a pile of 20. With 8 of CG, or 2 of Newton, boxes fly high.
MJX_SOLVERS = {"mjx": ("Newton", 4), "mjx-cg": ("CG", 20)}
MJX_SECONDS = 150  # a longer run of MJX is cut short


def lattice(n):
    rng, width = np.random.default_rng(0), math.ceil(math.sqrt(n / LAYERS))
    column, layer = np.divmod(np.arange(n), LAYERS)
    pos = PITCH * np.stack([*np.divmod(column, width), layer + 0.5], axis=1)
    pos += rng.uniform(-JITTER, JITTER, (n, 3))
    quat = rng.normal(size=(n, 4))
    return np.hstack([pos, quat / np.linalg.norm(quat, axis=1, keepdims=True)])


def result(version, seconds, steps, poses):
    poses = None if poses is None else np.reshape(poses, (-1, 7)).tolist()
    return {"version": version, "step": seconds / steps, "poses": poses}


def jaxsim(job):
    import jax

    import jaxsim as js

    js.init(compile_cache=False)
    scene = js.Scene(js.options.SimOptions(dt=DT))
    material = js.materials.Rigid(rho=DENSITY, friction=FRICTION)
    scene.add_entity(js.morphs.Plane(), material)
    boxes = [
        scene.add_entity(js.morphs.Box(size=(SIDE,) * 3, pos=pose[:3], quat=pose[3:]), material)
        for pose in lattice(job["boxes"]).tolist()
    ]
    began = time.perf_counter()  # building compiles too, so it counts
    model, start = scene.build()
    simulate = jax.jit(lambda start: js.rollout(model, start, n_steps=job["steps"])[0])
    program = simulate.lower(start).compile()
    figures = {"compile": time.perf_counter() - began}
    seconds, final = fastest(lambda: jax.block_until_ready(program(start)), REPEATS)
    js.check(final)
    poses = [box.get_qpos(state=final) for box in boxes]
    return figures | result(f"JAX {jax.__version__}", seconds, job["steps"], poses)


def mujoco_spec(job):
    import mujoco

    spec = mujoco.MjSpec()
    spec.option.timestep, spec.memory = DT, 2**24 + 2**19 * job["boxes"]
    spec.default.geom.friction[0], spec.default.geom.density = FRICTION, DENSITY
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1))
    for pose in lattice(job["boxes"]):
        body = spec.worldbody.add_body(pos=pose[:3], quat=pose[3:])
        body.add_freejoint()
        body.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=(SIDE / 2,) * 3)
    return spec


def mujoco(job):
    import mujoco

    m = mujoco_spec(job).compile()
    d = mujoco.MjData(m)

    def simulate():
        mujoco.mj_resetData(m, d)
        mujoco.mj_step(m, d, job["steps"])

    seconds, _ = fastest(simulate, REPEATS)
    if d.warning.number.any():
        raise RuntimeError("MuJoCo ran out of room for contacts, or diverged and started again")
    return result(mujoco.__version__, seconds, job["steps"], d.qpos)


def survey(job):
    """From a run of MuJoCo: the least capacities that hold MJX's contacts, and a mid-fall state."""
    import mujoco

    m = mujoco_spec(job).compile()
    d, pairs, points = mujoco.MjData(m), 1, 1
    for step in range(job["steps"]):
        if step == job["steps"] // 4:
            falling = {"qpos": d.qpos.astype(np.float32), "qvel": d.qvel.astype(np.float32)}
        mujoco.mj_step(m, d)
        # MJX keeps the pairs with the nearest centres, so all nearer than a touching one count.
        centres = d.geom_xpos[1:]
        apart = np.linalg.norm(centres[:, None] - centres, axis=-1)
        touching = d.contact.geom[d.contact.geom.min(axis=1) > 0] - 1
        reach = apart[tuple(touching.T)].max(initial=0)
        pairs, points = max(pairs, np.triu(apart <= reach, 1).sum()), max(points, d.ncon)
    return {"max_geom_pairs": pairs, "max_contact_points": points}, falling


def mjx(job):
    import jax

    jax.config.update("jax_enable_compilation_cache", False)
    import mujoco
    from mujoco import mjx

    spec, (capacities, falling) = mujoco_spec(job), survey(job)
    for name, capacity in capacities.items():
        spec.add_numeric(name=name, data=[capacity], size=1)
    m = spec.compile()
    solver, m.opt.iterations = MJX_SOLVERS[job["engine"]]
    m.opt.solver, m.opt.ls_iterations = getattr(mujoco.mjtSolver, f"mjSOL_{solver.upper()}"), 10
    began = time.perf_counter()
    model, start = mjx.put_model(m), mjx.make_data(m)

    def advance(data, steps):
        return jax.lax.fori_loop(0, steps, lambda _, data: mjx.step(model, data), data).qpos

    program = jax.jit(advance).lower(start, 1).compile()
    figures = {"compile": time.perf_counter() - began, "note": f"{m.opt.iterations} of {solver}"}

    def simulate(data, steps):
        return jax.block_until_ready(program(data, steps))

    # Its buffers have fixed sizes, so a step's cost depends little on what touches.
    falling, steps = start.replace(**falling), job["steps"]
    affordable = max(int(MJX_SECONDS / fastest(lambda: simulate(falling, 1), 2)[0]), 3)
    if affordable < steps:
        seconds, _ = fastest(lambda: simulate(falling, affordable), 1)
        figures["note"] += f", {affordable} steps from mid-fall"
        return figures | result(f"JAX {jax.__version__}", seconds, affordable, None)
    seconds, qpos = fastest(lambda: simulate(start, steps), min(affordable // steps, REPEATS))
    return figures | result(f"JAX {jax.__version__}", seconds, steps, qpos)


def timed_steps(step, job):
    return fastest(lambda: [step() for _ in range(job["steps"])], 1)[0]


def pybullet(job):
    import pybullet as pb

    def add(shape, mass, pos=(0, 0, 0), xyzw=(0, 0, 0, 1)):
        # Maximal coordinates are its faster form of a lone body. It multiplies two frictions.
        body = pb.createMultiBody(mass, shape, -1, pos, xyzw, useMaximalCoordinates=True)
        pb.changeDynamics(body, -1, lateralFriction=FRICTION**0.5)
        pb.changeDynamics(body, -1, linearDamping=0, angularDamping=0)
        return body

    def run():
        pb.resetSimulation()
        pb.setGravity(0, 0, -9.81)
        pb.setTimeStep(DT)
        add(pb.createCollisionShape(pb.GEOM_PLANE), 0)
        cube = pb.createCollisionShape(pb.GEOM_BOX, halfExtents=(SIDE / 2,) * 3)
        mass = DENSITY * SIDE**3
        boxes = [add(cube, mass, x[:3], np.roll(x[3:], -1)) for x in lattice(job["boxes"])]
        seconds = timed_steps(pb.stepSimulation, job)
        poses = map(pb.getBasePositionAndOrientation, boxes)
        return seconds, [(*pos, *np.roll(xyzw, 1)) for pos, xyzw in poses]

    pb.connect(pb.DIRECT)
    seconds, poses = min(run() for _ in range(REPEATS))
    return result(importlib.metadata.version("pybullet"), seconds, job["steps"], poses)


def rapier(job):
    import rapier3d as rp

    def run(threads):
        world = rp.PhysicsWorld(gravity=(0, 0, -9.81))
        world.integration_parameters.dt = DT
        world.set_num_threads(threads)
        world.add_collider(rp.Collider.halfspace((0, 0, 1), friction=FRICTION))
        handles = []
        for pose in lattice(job["boxes"]).tolist():
            turn = rp.Rotation3.from_quaternion(*pose[3:]).scaled_axis
            # No other engine here stops simulating a body at rest.
            body = rp.RigidBody.dynamic(translation=pose[:3], rotation=turn, can_sleep=False)
            cube = rp.Collider.cuboid(*(SIDE / 2,) * 3, friction=FRICTION, density=DENSITY)
            handles.append(world.add_body(body, colliders=[cube]))
        seconds = timed_steps(world.step, job)
        boxes = [world.rigid_bodies[handle] for handle in handles]
        return seconds, [(*x.translation, *np.roll(x.rotation.quaternion, 1)) for x in boxes]

    # A small pile can be faster on one thread than on several.
    seconds, poses = min(run(threads) for threads in {1, CORES} for _ in range(REPEATS))
    return result(rp.__version__, seconds, job["steps"], poses)


if __name__ == "__main__":
    report(
        {
            "jaxsim": jaxsim,
            "mujoco": mujoco,
            "mjx": mjx,
            "mjx-cg": mjx,
            "pybullet": pybullet,
            "rapier": rapier,
        }
    )
