"""Recover a box's mass and friction from noisy positions that MuJoCo made, under a known push.

python examples/identify_box.py [picture.png] [seed]
"""

import sys
import tempfile
from pathlib import Path

import mujoco
import numpy as np
from matplotlib.figure import Figure

import jaxsim as js

STEPS, DT, NOISE = 400, 0.005, 2e-3
XML = """<mujoco><option timestep="{dt}" cone="elliptic"/>
  <default><geom friction="{friction}"/></default>
  <worldbody><geom type="plane" size="0 0 1"/><body pos="0 0 0.03"><freejoint/>
  <geom type="box" size="0.15 0.15 0.03" mass="{mass}"/></body></worldbody></mujoco>"""

js.init()
picture, seed = (*sys.argv[1:], *("identify_box.png", 0)[len(sys.argv) - 1 :])
random, times = np.random.default_rng(int(seed)), DT * np.arange(1, STEPS + 1)
truth = {"mass": random.uniform(1.5, 2.5), "friction": random.uniform(0.2, 0.4)}
# A steady push could not tell more mass from more friction, so this one swells and turns.
size, bearing = 13 + 6 * np.sin(7 * times), 4 * times
pushes = size[:, None] * np.stack([np.cos(bearing), np.sin(bearing)], axis=1)

world = mujoco.MjData(mujoco.MjModel.from_xml_string(XML.format(dt=DT, **truth)))
measured = NOISE * random.normal(size=(STEPS, 2))
for k, push in enumerate(pushes):
    world.qfrc_applied[:2] = push
    mujoco.mj_step(world.model, world)
    measured[k] += world.qpos[:2]

guess, scene = {"mass": 1.0, "friction": 0.6}, js.Scene()
with tempfile.TemporaryDirectory() as folder:
    (file := Path(folder) / "box.xml").write_text(XML.format(dt=DT, **guess))
    box = scene.add_entity(js.morphs.MJCF(file=file))
model, start = scene.build()


def simulate(parameters):
    own = box.base_link.set_mass(parameters["mass"], model=model)
    return js.rollout(
        box.set_friction(parameters["friction"], model=own),
        start,
        pushes,
        control=lambda model, state, push: box.control_dofs_force(push, [0, 1], state=state),
        observe=lambda model, state: box.get_pos(state=state)[:2],
    )


fit = js.optim.identify(simulate, guess, measured, bounds=(0.05, 10), noise=NOISE)
for name, true in truth.items():
    print(f"{name}: {fit.parameters[name]:.4f} +- {fit.errors[name]:.4f}; the truth is {true:.4f}")

figure = Figure((9, 4), layout="constrained")
path, curve = figure.subplots(1, 2)
path.plot(*measured[::5].T, "k.", label="measured")
path.plot(*simulate(guess)[1].T, "--", label="the guess")
path.plot(*simulate(fit.parameters)[1].T, label="the fit")
path.set(xlabel="x, m", ylabel="y, m", aspect=1)
path.legend()
curve.semilogy(fit.history)
curve.set(xlabel="iteration", ylabel="misfit over the noise")
figure.savefig(picture)
