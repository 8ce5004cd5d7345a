"""Write files of the current format for solvers that have none: `python -m tests.write_formats`.

Files that exist are never written again. They stand for those that users have saved.
"""

import contextlib
import pickle
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import jaxsim as js
from jaxsim.io.container import FORMAT

from . import contract_cases
from .contract_cases import CASES, Subject

HERE = Path(__file__).parent


def write(case, folder):
    folder.mkdir(parents=True)
    with contextlib.chdir(HERE):
        contract_cases.MODELS = Path("models")  # the files keep no path of this machine
        s = Subject(case, n_envs=2)
    scene, entity = s.scene, s.entity
    scene.user_data["table"] = np.arange(6).reshape(2, 3)
    entity.user_data["label"] = "größe"
    scene.export(folder / "scene.mcap")
    scene.start_recording(js.recorders.TrajectoryFile(folder / "trajectory.mcap"))
    scene.start_recording(js.recorders.TrajectoryFile(folder / "minimal.mcap", mode="minimal"))
    rows = [(scene.get_time(), entity.get_com())]
    for i in range(8):
        if i == 4:
            scene.model = scene.model.replace(gravity=[[0, 0, -9], [1, 0, -5]])
        drive = jax.vmap(s.drive, in_axes=(None, 0, 0))
        scene.restore_state(drive(s.model, scene.get_state(), jnp.sin(jnp.array([i, -i]))))
        scene.step()
        rows.append((scene.get_time(), entity.get_com()))
    scene.stop_recording()
    scene.save_checkpoint(folder / "checkpoint.mcap")
    (folder / "snapshot.mcap").write_bytes(scene.snapshot())
    (folder / "snapshot.json").write_text(scene.snapshot_json())
    (folder / "scene.pickle").write_bytes(pickle.dumps(scene))
    (folder / "state.mcap").write_bytes(js.state_to_bytes(scene.get_state()))
    time, com = zip(*rows)
    facts = {"uid": entity.uid, "scene_uid": scene.uid, "gravity": scene.model.gravity}
    np.savez(folder / "expected.npz", time=time, com=com, **facts)


if __name__ == "__main__":
    for name, case in CASES.items():
        if case.has_files and not (folder := HERE / "formats" / str(FORMAT) / name).exists():
            write(case, folder)
            print(f"Wrote {folder}")
