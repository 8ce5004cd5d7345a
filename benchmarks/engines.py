"""One measurement of one engine, in a process of its own: `python engines.py JOB_AS_JSON`.

Each engine gets the same file, time step, integrator, controls and cores. Its result is printed as
JSON. Only the engine that runs needs to be installed.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

DT = 0.004
CHECK_STEP = 75  # 0.3 s: the feet have landed, and chaos has not yet taken over
HULL_VERTICES = 16  # for MJX
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def controls(job, n_controls):
    """With no axis of environments if `envs` is 0."""
    shape = (job["steps"], job["envs"], n_controls) if job["envs"] else (job["steps"], n_controls)
    return np.random.default_rng(0).uniform(-0.4, 0.4, shape).astype(np.float32)


def in_a_process(python, script, job):
    """What a script of this folder reports. Its caches are empty, so every compilation is cold."""
    command = [python, str(Path(__file__).with_name(script)), json.dumps(job)]
    with tempfile.TemporaryDirectory() as empty:
        caches = os.environ | {"XDG_CACHE_HOME": empty}
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=caches)
    return json.loads(next(x for x in reversed(output.stdout.splitlines()) if x.startswith("{")))


def peak_memory():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def report(engines):
    """Run the job on the command line, and print its figures."""
    job = json.loads(sys.argv[1])
    print(json.dumps(engines[job["engine"]](job) | {"peak": peak_memory()}))


def fastest(fn, repeats):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = fn()
        times.append(time.perf_counter() - began)
    return min(times), result


def time_jax(job, simulate, u, began):
    """`simulate(u) -> (final qpos, extras)`. Compile time runs from `began` to an executable."""
    import jax

    def gradient(u):
        return jax.grad(lambda u: simulate(u)[0][..., 0].sum())(u)

    program = jax.jit(gradient if job["gradient"] else simulate).lower(u).compile()
    figures = {"compile": time.perf_counter() - began, "version": f"JAX {jax.__version__}"}
    figures["scratch"] = program.memory_analysis().temp_size_in_bytes
    if not job["repeats"]:
        return figures, None
    u = jax.device_put(u, program.input_shardings[0][0])
    programs = [program]
    if job["gradient"] and job["engine"] == "jaxsim":
        programs.append(jax.jit(lambda u: simulate(u)[0]).lower(u).compile())
    # Timed in turns, so that a machine whose speed drifts slows both alike.
    turns = [
        [fastest(lambda p=p: jax.block_until_ready(p(u)), 1) for p in programs]
        for _ in range(job["repeats"])
    ]
    figures["seconds"], result = min(turn[0][0] for turn in turns), turns[0][0][1]
    if len(programs) == 2:
        figures["passes"] = float(np.median([back[0] / ahead[0] for back, ahead in turns]))
    value, extras = (result, None) if job["gradient"] else result
    return figures | {"finite": bool(np.isfinite(value).all())}, extras


def listed(qpos):
    return {"qpos": np.asarray(qpos).tolist()}


def jaxsim(job):
    import jaxsim as js

    js.init(compile_cache=False)
    scene = js.Scene(js.options.SimOptions(dt=DT), js.options.RigidOptions(integrator="euler"))
    robot = scene.add_entity(js.morphs.MJCF(file=job["file"]))
    u = controls(job, robot.n_actuators)
    began = time.perf_counter()  # building compiles too, so it counts
    model, start = scene.build(n_envs=job["envs"])

    def simulate(u):
        final, path = js.rollout(
            model,
            start,
            u,
            control=lambda _, state, u: robot.control_actuators(u, state=state),
            observe=lambda _, state: robot.get_qpos(state=state),
        )
        return robot.get_qpos(state=final), (path[CHECK_STEP - 1], final)

    figures, extras = time_jax(job, simulate, u, began)
    if extras is None:
        return figures
    js.check(extras[1])
    return figures | listed(extras[0])


def mujoco_model(job, edit=lambda spec: spec):
    import mujoco

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of attributes that Gymnasium's files still use
        m = edit(mujoco.MjSpec.from_file(job["file"])).compile()
    m.opt.timestep, m.opt.integrator = DT, mujoco.mjtIntegrator.mjINT_EULER
    m.opt.solver = mujoco.mjtSolver.mjSOL_NEWTON
    return m


def mujoco(job):
    import mujoco
    from mujoco import rollout

    m = mujoco_model(job)
    threads = [mujoco.MjData(m) for _ in range(CORES)]
    start = np.tile(np.concatenate([[0], m.qpos0, np.zeros(m.nv)]), (job["envs"], 1))
    u = np.ascontiguousarray(controls(job, m.nu).swapaxes(0, 1), float)
    seconds, (path, _) = fastest(lambda: rollout.rollout(m, threads, start, u), job["repeats"])
    figures = {
        "seconds": seconds,
        "version": mujoco.__version__,
        "finite": bool(np.isfinite(path).all()),
    }
    return figures | listed(path[:, CHECK_STEP - 1, 1 : 1 + m.nq])


def start_mjx():
    """With a device for each core, as jaxsim has, and no cache."""
    import jax

    jax.config.update("jax_num_cpu_devices", CORES)
    jax.config.update("jax_enable_compilation_cache", False)
    from mujoco import mjx

    return jax, mjx


def put_on_mjx(mjx, m):
    """The model and the data, copied, since MJX pins the arrays of meshes to one device."""
    import jax

    given = mjx.put_model(m), mjx.make_data(m)
    return jax.tree.map(lambda x: jax.numpy.asarray(np.asarray(x)), given)


def favour_mjx(spec):
    """It tests every edge of a hull against every edge of another. Coarse hulls spare it that."""
    for mesh in spec.meshes:
        mesh.maxhullvert = HULL_VERTICES
    if spec.meshes:
        spec.add_numeric(name="max_contact_points", data=[24], size=1)
    return spec


def over_devices(one):
    """`one(controls)` for each environment, which is the second axis of the controls."""
    import jax
    from jax.sharding import Mesh, PartitionSpec

    return jax.shard_map(
        jax.vmap(one, in_axes=1),
        mesh=Mesh(np.array(jax.devices()), ("envs",)),
        in_specs=PartitionSpec(None, "envs"),
        out_specs=PartitionSpec("envs"),
        check_vma=False,
    )


def mjx(job):
    jax, mjx = start_mjx()
    m = mujoco_model(job, favour_mjx)
    m.opt.iterations = 1 if job["gradient"] else 4  # it has no gradient through more than one
    m.opt.ls_iterations = job["line_search"] or m.opt.ls_iterations
    u = controls(job, m.nu)
    began = time.perf_counter()
    model, start = put_on_mjx(mjx, m)

    @jax.checkpoint
    def advance(data, u):
        data = mjx.step(model, data.replace(ctrl=u))
        return data, data.qpos

    def one(u):
        final, path = jax.lax.scan(advance, start, u)
        return final.qpos, path[CHECK_STEP - 1]

    figures, qpos = time_jax(job, over_devices(one) if job["envs"] else one, u, began)
    return figures if qpos is None else figures | listed(qpos)


def genesis(job):
    """It has its own solver's defaults. Each actuator becomes a force, or a servo's target."""
    import genesis as gs

    gs.init(backend=gs.cpu, logging_level="error")
    m, began = mujoco_model(job), time.perf_counter()
    rigid = gs.options.RigidOptions(integrator=gs.integrator.Euler)
    scene = gs.Scene(sim_options=gs.options.SimOptions(dt=DT), rigid_options=rigid)
    robot = scene.add_entity(gs.morphs.MJCF(file=job["file"]))
    scene.build(n_envs=job["envs"])
    dofs = [robot.get_joint(m.joint(j).name).dofs_idx_local[0] for j in m.actuator_trnid[:, 0]]
    u, offset, kp = controls(job, m.nu), m.actuator_biasprm[:, 0], -m.actuator_biasprm[:, 1]
    if kp.all():
        robot.set_dofs_kp(kp, dofs)
        robot.set_dofs_kv(0 * kp, dofs)
        control, u = robot.control_dofs_position, u + offset / kp
    else:
        control, u = robot.control_dofs_force, u * m.actuator_gear[:, 0]
    scene.step()
    figures = {"compile": time.perf_counter() - began, "version": gs.__version__}

    def run():
        scene.reset()
        for row in u:
            control(row, dofs)
            scene.step()
        return np.asarray(robot.get_qpos())

    figures["seconds"], qpos = fastest(run, job["repeats"])
    return figures | {"finite": bool(np.isfinite(qpos).all())}


if __name__ == "__main__":
    report({"jaxsim": jaxsim, "mujoco": mujoco, "mjx": mjx, "genesis": genesis})
