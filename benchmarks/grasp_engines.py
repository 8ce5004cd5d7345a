"""One measurement of one engine, in a process of its own: `python grasp_engines.py JOB`.

A Panda closes its fingers on a cube and lifts it, by position servos, in many environments. The
result is printed as JSON. Only the engine that runs needs to be installed.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
from engines import (
    CORES,
    fastest,
    favour_mjx,
    over_devices,
    put_on_mjx,
    report,
    start_mjx,
    time_jax,
)

DT, SIDE, CUBE = 0.005, 0.04, (0.5, 0, 0.02)
LIFTED = 0.1  # the least final height of a cube that counts as lifted
# Seven joints and two fingers. The hand points down: around the cube, and then 0.15 m higher.
LOW = np.array([0, 0.4875, 0, -2.3576, 0, 2.8451, 0.7854, 0.025, 0.025])
HIGH = np.array([0, 0.1072, 0, -2.3918, 0, 2.4990, 0.7854, 0, 0])
KP = np.array([4000, 4000, 3000, 3000, 500, 500, 200, 200, 200], float)
KV = np.array([200, 200, 150, 150, 20, 20, 5, 5, 5], float)


def targets(job):
    """(steps, environments, joints). The fingers close at once, and the arm follows."""
    phase = np.clip((np.arange(job["steps"]) / job["steps"] - 0.2) / 0.75, 0, 1)[:, None, None]
    u = LOW + (HIGH - LOW) * phase**2 * (3 - 2 * phase)
    u = u + np.random.default_rng(0).uniform(-0.003, 0.003, (max(job["envs"], 1), 9))
    u[..., 7:] = 0
    return (u if job["envs"] else u[:, 0]).astype(np.float32)


def outcome(heights):
    heights = np.asarray(heights)
    return {"lifted": float(np.mean(heights > LIFTED)), "finite": bool(np.isfinite(heights).all())}


def jaxsim(job):
    import jaxsim as js

    js.init(compile_cache=False)
    scene = js.Scene(js.options.SimOptions(dt=DT))
    scene.add_entity(js.morphs.Plane())
    robot = scene.add_entity(js.morphs.URDF(file=job["file"], fixed=True, visualization=False))
    cube = scene.add_entity(js.morphs.Box(size=(SIDE,) * 3, pos=CUBE))
    u = targets(job)
    began = time.perf_counter()  # building compiles too, so it counts
    scene.build(n_envs=job["envs"])
    robot.set_dofs_kp(KP)
    robot.set_dofs_kv(KV)
    robot.set_qpos(LOW)
    model, start = scene.model, scene.get_state()

    def control(_, state, u):
        return robot.control_dofs_position(u, state=state)

    def simulate(u):
        final, _ = js.rollout(model, start, u, control=control)
        return cube.get_pos(state=final)[..., 2:], final

    figures, final = time_jax(job, simulate, u, began)
    if final is None:
        return figures
    js.check(final)
    return figures | outcome(cube.get_pos(state=final)[..., 2])


def urdf_text(job):
    """With whole paths to its meshes."""
    file = Path(job["file"])
    share = next(x for x in file.parents if x.name == "example-robot-data").parent
    return file.read_text().replace("package://", f"{share}/")


def mujoco_spec(job):
    """MuJoCo reads the mimic joint and the effort limits itself. No two links overlap at rest."""
    import mujoco

    spec = mujoco.MjSpec.from_string(urdf_text(job))
    spec.option.timestep, spec.option.integrator = DT, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    # The base is part of the world, so the rule that spares a link its parent does not cover it.
    spec.compiler.fusestatic = False
    spec.add_exclude(bodyname1="panda_link0", bodyname2="panda_link1")
    spec.equalities[0].solimp[:2] = 0.9999  # the mimic joint, as hard as jaxsim makes it
    for joint, kp, kv in zip(spec.joints, KP, KV, strict=True):
        servo = spec.add_actuator(target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        servo.set_to_position(kp=kp, kv=kv)
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1))
    cube = spec.worldbody.add_body(pos=CUBE)
    cube.add_freejoint()
    cube.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=(SIDE / 2,) * 3)
    return spec


def start_qpos(m):
    return np.concatenate([LOW, m.qpos0[len(LOW) :]])


def mujoco(job):
    import mujoco
    from mujoco import rollout

    m = mujoco_spec(job).compile()
    threads = [mujoco.MjData(m) for _ in range(CORES)]
    start = np.tile(np.concatenate([[0], start_qpos(m), np.zeros(m.nv)]), (job["envs"], 1))
    u = np.ascontiguousarray(targets(job).swapaxes(0, 1), float)
    seconds, (path, _) = fastest(lambda: rollout.rollout(m, threads, start, u), job["repeats"])
    return {"version": mujoco.__version__, "seconds": seconds} | outcome(
        path[:, -1, 1 + len(LOW) + 2]
    )


def mjx(job):
    jax, mjx = start_mjx()
    m = favour_mjx(mujoco_spec(job)).compile()
    m.opt.iterations = 1 if job["gradient"] else 4
    m.opt.ls_iterations = job["line_search"] or m.opt.ls_iterations
    u = targets(job)
    began = time.perf_counter()
    model, start = put_on_mjx(mjx, m)
    start = start.replace(qpos=start_qpos(m).astype(np.float32))

    @jax.checkpoint
    def advance(data, u):
        return mjx.step(model, data.replace(ctrl=u)), None

    def one(u):
        height = jax.lax.scan(advance, start, u)[0].qpos[len(LOW) + 2]
        return height[None], height

    figures, heights = time_jax(job, over_devices(one) if job["envs"] else one, u, began)
    return figures if heights is None else figures | outcome(heights)


def genesis(job):
    import genesis as gs

    gs.init(backend=gs.cpu, logging_level="error")
    scene = gs.Scene(sim_options=gs.options.SimOptions(dt=DT))
    scene.add_entity(gs.morphs.Plane())
    with tempfile.NamedTemporaryFile("w", suffix=".urdf") as file:
        file.write(urdf_text(job))
        file.flush()
        robot = scene.add_entity(gs.morphs.URDF(file=file.name, fixed=True, visualization=False))
    cube = scene.add_entity(gs.morphs.Box(size=(SIDE,) * 3, pos=CUBE))
    u, began = targets(job), time.perf_counter()
    scene.build(n_envs=job["envs"])
    robot.set_dofs_kp(KP)
    robot.set_dofs_kv(KV)
    scene.step()
    figures = {"compile": time.perf_counter() - began, "version": gs.__version__}

    def run():
        scene.reset()
        robot.set_qpos(LOW)
        for row in u:
            robot.control_dofs_position(row)
            scene.step()
        return np.asarray(cube.get_pos())[:, 2]

    figures["seconds"], heights = fastest(run, job["repeats"])
    return figures | outcome(heights)


if __name__ == "__main__":
    report({"jaxsim": jaxsim, "mujoco": mujoco, "mjx": mjx, "genesis": genesis})
