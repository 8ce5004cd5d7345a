"""A Python script that rebuilds a scene. A user's text reaches it only inside string literals."""

import keyword
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from ..assets.load import describe
from ..assets.mounting import mounted
from ..build.scene import build_scene
from ..data import Data
from ..description import CameraDescription, EntityDescription
from ..errors import JaxsimError
from ..io.arrays import leaves_of
from ..io.codec import encode, public_name
from ..io.contents import Built, Contents
from ..io.payloads import same_bits
from ..io.text import shortest
from ..materials import Rigid
from ..morphs import Plane, Terrain
from ..options import SceneOptions
from ..renderers import Default
from ..sim.model import Model
from ..sim.state import SimState
from ..validation import Frozen
from .values import fields_of

if TYPE_CHECKING:
    from .core import SceneCore

_WIDTH = 100
_MOST_HEIGHTS = 10_000  # a larger height field or texture stays in a scene file beside the script
_TAKEN = {"js", "np", "inf", "nan", "scene", "model", "state", "saved"}


def _group(opening: str, items: list[str], closing: str) -> str:
    """On one line if it is short. Otherwise one item to a line, or numbers filled into lines."""
    line = opening + ", ".join(items) + closing
    if len(line) <= _WIDTH - 20 and "\n" not in line:
        return line
    lines = [""]
    numbers = all(re.fullmatch(r"[-+.\w]+", item) for item in items)
    for item in items:
        if lines[-1] and (not numbers or len(lines[-1]) + len(item) > _WIDTH - 20):
            lines.append("")
        lines[-1] = f"{lines[-1]} {item},".lstrip(" ")
    body = "\n".join(lines).replace("\n", "\n    ")
    return f"{opening}\n    {body}\n{closing.lstrip(',')}"


def _numbers(array: np.ndarray) -> Any:
    return (shortest(array) if array.dtype.kind == "f" else array).tolist()


def _literal(value: Any) -> str:
    if isinstance(value, Frozen):
        return _group(f"js.{public_name(value)}(", _arguments(value), ")")
    if isinstance(value, dict):
        return _group("{", [f"{_literal(k)}: {_literal(v)}" for k, v in value.items()], "}")
    if isinstance(value, list):
        return _group("[", [_literal(item) for item in value], "]")
    if isinstance(value, tuple):
        return _group("(", [_literal(item) for item in value], ",)" if len(value) == 1 else ")")
    if isinstance(value, np.ndarray | jax.Array | Data):
        array = np.asarray(value)
        if not array.size:
            return f"np.zeros({array.shape}, {array.dtype.name!r})"
        return _group("np.array(", [_literal(_numbers(array)), repr(array.dtype.name)], ")")
    if isinstance(value, np.generic):
        return _literal(value.item())
    if value is None or isinstance(value, bool):
        return repr(value)
    return next(kind.__repr__(value) for kind in (str, int, float) if isinstance(value, kind))


def _arguments(settings: Frozen) -> list[str]:
    return [f"{k}={_literal(v)}" for k, v in settings if k in _needed(settings)]


def _needed(settings: Frozen) -> set[str]:
    """What was given, and what differs from its default without having been inherited."""
    fields = type(settings).model_fields
    moved = {
        k
        for k, v in settings
        if fields[k].default not in (None, v) and not fields[k].default_factory
    }
    return settings.model_fields_set | moved


def _variable(name: str, taken: set[str]) -> str:
    word = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:40]
    word = word if word[:1].isalpha() else f"entity_{word}".rstrip("_")
    while word in taken or keyword.iskeyword(word):
        word += "_"
    taken.add(word)
    return word


def _with_absolute_paths(morph: Any) -> Any:
    paths: dict[str, Any] = {}
    if file := getattr(morph, "file", None):
        paths["file"] = str(Path(file).expanduser().absolute())
    if packages := getattr(morph, "packages", None):
        paths["packages"] = {k: str(Path(v).expanduser().absolute()) for k, v in packages.items()}
    return morph.replace(**paths)


def _readable_again(entity: EntityDescription, options: SceneOptions) -> Frozen | None:
    """Its morph with absolute paths, if its files are still there and say the same."""
    morph = entity.morph
    if getattr(entity.body, "variants", ()):
        return None
    if np.size(getattr(morph, "height_field", 0)) > _MOST_HEIGHTS:
        return None
    if np.size(getattr(entity.surface, "texture", 0)) > _MOST_HEIGHTS:
        return None
    if not hasattr(morph, "file") and entity.solver == "rigid":
        return morph
    morph = _with_absolute_paths(morph)
    try:
        with warnings.catch_warnings(action="ignore"):
            again = describe(entity.name, entity.uid, morph, entity.material, options)
        if mount := getattr(entity.body, "mount", None):
            again = again.replace(body=mounted(entity.name, again.body, mount))
    except JaxsimError:
        return None
    return morph if (again.body, again.file_options) == (entity.body, entity.file_options) else None


def _needs_material(entity: EntityDescription) -> bool:
    """Ground with the default material differs from one with none."""
    if type(entity.material) is not Rigid:
        return True
    if isinstance(entity.morph, Plane | Terrain):
        return not entity.body.geoms[0].borrows_friction
    return bool(entity.material.model_fields_set)


def _uniform(batch: np.ndarray) -> bool:
    return all(same_bits(row, batch[0]) for row in batch)


def _assignments(variable: str, tree: Model | SimState, fresh: Any) -> Iterator[str]:
    """Calls that turn `fresh`, which is of one environment, into `tree`."""
    leaves = leaves_of(tree)
    new, old = ([np.asarray(x) for x in jax.tree.leaves(t)] for t in (tree, fresh))
    # A parameter gains its axis of environments from a value that has one, even a uniform one.
    batched = getattr(tree, "_batched", ())
    to_widen = {i for i, has_axis in enumerate(batched) if has_axis and _uniform(new[i])}
    for entity in (None, *tree.layout.by_name):
        values = {}
        for name, (i, rows) in fields_of(tree, entity).items():
            value = new[i][rows]
            if i in to_widen and value.size:
                to_widen.remove(i)
            elif same_bits(value, np.broadcast_to(old[i][rows], value.shape)):
                continue
            elif value.ndim > leaves[i].rank and _uniform(value):
                value = value[0]
            values[name] = _numbers(np.asarray(value))
        if values:
            arguments = [variable, _literal(values)] + [f"entity={entity!r}"] * (entity is not None)
            yield _group(f"{variable} = js.with_values(", arguments, ")")


def _after_build(scene: "SceneCore", built: Built) -> Iterator[str]:
    with warnings.catch_warnings(action="ignore"):  # the scene's own build gave them
        model, start = build_scene(scene.desc, built.model.dt.dtype)
    yield f"model, start = scene.build({f'n_envs={scene.n_envs}' if scene.n_envs else ''})"
    if np.any(built.envs_offset):
        yield f"scene.envs_offset = {_literal(np.asarray(built.envs_offset))}"
    if moved := list(_assignments("model", built.model, model)):
        yield from (
            "",
            "# Parameters that were set after the build.",
            *moved,
            "scene.model = model",
        )
    for state, call, what in (
        (built.initial, "reset", "The state that reset() returns to."),
        (built.state, "restore_state", "The current state."),
    ):
        lines = list(_assignments("state", state, start))
        if moved := moved or lines:
            yield from ("", f"# {what}", "state = start", *lines, f"scene.{call}(state)")


def _camera_poses(word: str, camera: CameraDescription, scene: Any, handles: Any) -> Iterator[str]:
    view, seat, following = camera.view.array, camera.seat, camera.following
    if following and following.entity in handles:  # it follows from where the entity is by then
        shift = scene.cameras[0]._now_at(scene.get_entity(following.entity)) - following.start
        view = view + np.outer((1, 1, 0), shift)
    own = camera.settings
    if not np.array_equal(view, [own.pos, own.lookat, own.up]):
        rows = zip(("pos", "lookat", "up"), np.moveaxis(view, -2, 0).tolist())
        yield _group(f"{word}.set_pose(", [f"{k}={_literal(row)}" for k, row in rows], ")")
    if seat and seat.entity in handles:
        link = f"{handles[seat.entity]}.links[{seat.link}]"
        yield _group(f"{word}.attach(", [link, _literal(seat.offset)], ")")
    if following and following.entity in handles:
        settings = (following.fixed_axis, following.smoothing, following.fix_orientation)
        yield _group(
            f"{word}.follow_entity(", [handles[following.entity], *map(_literal, settings)], ")"
        )


def script_of(scene: "SceneCore", contents: Contents, assets: str | None) -> tuple[str, bool]:
    """The script, and whether it needs the scene file `assets` for files that are gone."""
    recipe, notes, built = contents
    morphs = [_readable_again(entity, scene.options) for entity in recipe.entities]
    needs_assets = any(morph is None for morph in morphs)
    lines = [
        '"""Rebuilds a jaxsim scene as `scene`. Written by `Scene.export_script`."""',
        "",
        "@imports",
        "",
    ]
    if built and built.model.dt.dtype == np.float64:
        lines += ['js.init(precision="64")']
    if needs_assets:
        lines += [f"saved = js.Scene.load(Path(__file__).with_name({assets!r}))"]
    given = [("sf" if k == "smoke" else k, own) for k, own in recipe.options if _needed(own)]
    groups = [f"{k}_options={_literal(own)}" for k, own in given if k != "renderer"]
    if type(renderer := recipe.options.renderer) is not Default:
        groups.append(f"renderer={_literal(renderer)}")
    lines += [_group("scene = js.Scene(", groups, ")")]

    taken, handles = {*_TAKEN, "start"}, dict[str | None, str]({None: "scene"})
    for entity, morph in zip(recipe.entities, morphs):
        word = handles[entity.name] = _variable(entity.name, taken)
        if morph is None:
            lines += [f"{word} = scene.copy_entity(saved.get_entity({entity.name!r}))"]
            continue
        parts = [morph, entity.material] if _needs_material(entity) else [morph]
        arguments = [*map(_literal, parts), f"name={entity.name!r}"]
        arguments += [f"surface={_literal(entity.surface)}"] if entity.surface else []
        looks = {key: getattr(entity, key) for key in ("vis_mode", "visualize_contact")}
        arguments += [f"{key}={value!r}" for key, value in looks.items() if value]
        lines += [_group(f"{word} = scene.add_entity(", arguments, ")")]
        if mount := getattr(entity.body, "mount", None):
            arguments = [handles[mount.entity], *map(_literal, (mount.link, mount.pos, mount.quat))]
            lines += [_group(f"{word}.attach(", arguments, ")")]
    for field in recipe.force_fields:
        encode(field, {})  # refuses a function
        arguments = [_literal(field.field), f"name={field.name!r}"]
        lines += [
            _group(f"{_variable(field.name, taken)} = scene.add_force_field(", arguments, ")")
        ]
    for sensor in recipe.sensors:
        own = sensor.options
        if sensor.others:  # entities may have come and gone since
            tracked = [scene.get_entity(name).links[link].idx for name, link in sensor.others]
            own = own.replace(track_link_idx=tracked)
        anchor = [handles[sensor.entity]] if sensor.entity else []
        if anchor and sensor.link != scene.get_entity(sensor.entity).base_link.idx_local:
            anchor[0] += f".links[{sensor.link}]"
            if hasattr(own, "dofs_idx_local"):  # the link chooses them
                own = own.replace(dofs_idx_local=None)
        arguments = [*anchor, _literal(own), f"name={sensor.name!r}"]
        lines += [_group(f"{_variable(sensor.name, taken)} = scene.add_sensor(", arguments, ")")]
    for light in recipe.lights:
        lines += [_group("scene.add_light(", _arguments(light), ")")]
    for lamp in recipe.mesh_lights:
        arguments = [_literal(_with_absolute_paths(lamp.morph)), *_arguments(lamp.settings)]
        lines += [_group("scene.add_mesh_light(", arguments, ")")]
    cameras = {_variable("camera", taken): camera for camera in recipe.cameras}
    for word, camera in cameras.items():
        lines += [
            _group(
                f"{word} = scene.add_camera(", _arguments(camera.settings.replace(GUI=None)), ")"
            )
        ]
    lines += [""] * bool(notes)
    for note in notes:
        part = "" if note.part is None else f".{note.part}[{note.idx_local}]"
        lines += [f"{handles[note.entity]}{part}.user_data = {_literal(note.values)}"]
    if built:
        lines += ["", *_after_build(scene, built)]
    for word, camera in cameras.items():
        lines += _camera_poses(word, camera, scene, handles)

    body = "\n".join(lines[3:])
    imports = [
        ["from math import inf, nan"] * bool(re.search(r"\b(inf|nan)\b", body))
        + ["from pathlib import Path"] * needs_assets,
        ["import jaxsim as js"] + ["import numpy as np"] * ("np." in body),
    ]
    head = "\n\n".join([lines[0], *("\n".join(group) for group in imports if group)])
    return f"{head}\n{body}\n", needs_assets
