"""An open stage: its units, checked values and transforms, and the remarks made on reading it."""

import math
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pxr import Gf, Sdf, Usd, UsdGeom, UsdPhysics

from ...errors import AssetError, listing, suggestion
from ...morphs import USD
from ..rotations import to_matrix
from . import poses

Prim = Any

_Y_TO_Z = poses.pose(turn=[[1, 0, 0], [0, 0, -1], [0, 1, 0]])
_INFINITE = 1e30  # exporters write the largest float for infinity


class Note(NamedTuple):
    kind: str  # of `Remark`
    text: str
    warns: bool


def below(root: Prim) -> Any:
    """The active, defined prims from `root` down, with those inside instances."""
    return Usd.PrimRange(root, Usd.TraverseInstanceProxies())


def schemas(prim: Prim) -> list[str]:
    """Those applied to it, whether or not usd-core knows them."""
    return list(prim.GetPrimTypeInfo().GetAppliedAPISchemas())


def path_of(prim: Prim) -> str:
    return str(prim.GetPath())


def names_of(prims: Collection[Prim]) -> dict[Prim, str]:
    """Each prim's own name, or its path if another has that name too."""
    first: dict[str, list[Prim]] = {}
    for prim in prims:
        first.setdefault(prim.GetName(), []).append(prim)
    return {p: name if len(own) == 1 else path_of(p) for name, own in first.items() for p in own}


class Stage:
    """Transforms come out in metres with z up. Other values come out in the stage's units."""

    def __init__(self, path: Path, morph: USD, *, dynamics: bool) -> None:
        self.path, self.morph, self.dynamics = path, morph, dynamics
        self.notes: dict[Note, list[Prim]] = {}
        self.consulted: set[tuple[Prim, str]] = set()
        self.usd = Usd.Stage.Open(str(path))
        for layer in self.usd.GetUsedLayers():  # USD keeps a layer for as long as anyone holds it
            if not (layer.expired or layer.anonymous or layer.dirty):
                layer.Reload()
        self.top = self.usd.GetPseudoRoot()
        self.root = self._root()
        self.metre = self._unit("metersPerUnit", UsdGeom.GetStageMetersPerUnit(self.usd))
        self.kilogram = self._unit(
            "kilogramsPerUnit", UsdPhysics.GetStageKilogramsPerUnit(self.usd)
        )
        self.up = UsdGeom.GetStageUpAxis(self.usd)
        if self.up not in ("Y", "Z"):
            raise self.error(self.top, f'upAxis is {self.up!r}. Make it "Y" or "Z".')
        for key, taken in (("metersPerUnit", "centimetres are"), ("upAxis", "Y is")):
            if not self.usd.HasAuthoredMetadata(key):
                self.repaired(self.top, f"the stage has no {key}, so {taken} assumed, as in USD")
        self.upright = _Y_TO_Z if self.up == "Y" else np.eye(4)
        timed = self.usd.HasAuthoredTimeCodeRange()
        self.time = self.usd.GetStartTimeCode() if timed else Usd.TimeCode.EarliestTime()
        self._transforms = UsdGeom.XformCache(self.time)
        self._poses: dict[Prim | None, np.ndarray] = {None: np.eye(4)}

    def _root(self) -> Prim:
        wanted = self.morph.prim_path or "/"
        valid = wanted.startswith("/") and Sdf.Path.IsValidPathString(wanted)
        root = self.usd.GetPrimAtPath(wanted) if valid else None
        for fault in self.usd.GetCompositionErrors():
            site = fault.rootSite.path.GetPrimPath()
            if not root or site.isEmpty or site.HasPrefix(wanted) or root.GetPath().HasPrefix(site):
                raise AssetError(
                    f"{self.path} is not whole: {str(fault).strip()} Put the file where the stage "
                    "expects it, or choose another part with prim_path=. No URL is fetched."
                )
        if not (root and root.IsActive()):
            known = map(path_of, below(self.top))
            raise AssetError(f"{self.path} has no prim {wanted!r}. {suggestion(wanted, known)}")
        return root

    def _unit(self, key: str, value: float) -> float:
        if not 1e-12 <= value <= 1e12:
            raise self.error(self.top, f"{key} is {value}. Give a positive number, such as 1.")
        return value

    def error(self, prim: Prim, text: str) -> AssetError:
        return AssetError(f"{self.path}, at {path_of(prim)}: {text}")

    def repaired(self, prim: Prim, text: str) -> None:
        self.notes.setdefault(Note("repaired", text, True), []).append(prim)

    def ignored(self, prim: Prim, text: str, *, warns: bool = False) -> None:
        self.notes.setdefault(Note("ignored", text, warns), []).append(prim)

    def _property(self, prim: Prim, name: str, kind: Any) -> Any:
        self.consulted.add((prim, name))
        if not prim.HasProperty(name):
            return None
        found, is_value = prim.GetProperty(name), kind is Usd.Attribute
        specs = found.GetPropertyStack(self.time) if isinstance(found, kind) else [None]
        if not all(
            isinstance(own, Sdf.AttributeSpec if is_value else Sdf.RelationshipSpec)
            for own in specs
        ):
            what = "an attribute, with a value" if is_value else "a rel, with a path"
            raise self.error(prim, f"{name} must be {what}.")
        return found

    def raw(self, prim: Prim, name: str) -> Any:
        """What is authored, or None."""
        attribute = self._property(prim, name, Usd.Attribute)
        return attribute.Get(self.time) if attribute and attribute.HasAuthoredValue() else None

    def numbers(self, prim: Prim, name: str, default: Any, *, finite: bool = True) -> np.ndarray:
        """Of the default's shape. A list may be shorter, and then ends as the default does."""
        value, result = self.raw(prim, name), np.array(default, float)
        if value is None:
            return result
        if isinstance(value, Gf.Quatf | Gf.Quatd | Gf.Quath):
            value = (value.real, *value.imaginary)
        given = np.asarray(value)
        if result.ndim == given.ndim == 1 and type(value).__name__.endswith("Array"):
            given = np.concatenate([given, result[len(given) :]])
        if given.dtype.kind not in "fiu" or given.shape != result.shape:
            what = f"{result.size} numbers" if result.ndim else "a number"
            raise self.error(prim, f"{name} is {value!r}, but must be {what}.")
        result = np.where(
            np.abs(given.astype(float)) < _INFINITE, given, np.copysign(np.inf, given)
        )
        if np.isnan(given).any() or (finite and np.isinf(result).any()):
            raise self.error(prim, f"{name} is {value}. Give it a finite value.")
        return result.astype(float)

    def number(self, prim: Prim, name: str, default: float = 0.0, *, finite: bool = True) -> float:
        return float(self.numbers(prim, name, default, finite=finite))

    def amount(self, prim: Prim, name: str, default: float = 0.0) -> float:
        """A number that is not negative. It may be infinite if the default is."""
        value = self.number(prim, name, default, finite=math.isfinite(default))
        if value < 0:
            raise self.error(prim, f"{name} is {value:g}, but cannot be negative.")
        return value

    def first(self, prim: Prim, *names: str) -> str:
        """The first that is authored, or else the last. Each engine has its own name."""
        return next((name for name in names if self.raw(prim, name) is not None), names[-1])

    def flag(self, prim: Prim, name: str, default: bool) -> bool:
        value = self.raw(prim, name)
        if not isinstance(value, int | None):
            raise self.error(prim, f"{name} is {value!r}, but must be true or false.")
        return default if value is None else bool(value)

    def word(self, prim: Prim, name: str, default: str, choices: Collection[str]) -> str:
        value = self.raw(prim, name)
        if value is not None and not (isinstance(value, str) and value in choices):
            raise self.error(prim, f"{name} is {value!r}. Use one of {listing(choices)}.")
        return value or default

    def rotation(self, prim: Prim, name: str) -> np.ndarray | None:
        """None for the quaternion of zeros, with which USD says that there is none."""
        quat = self.numbers(prim, name, (0, 0, 0, 0))
        return to_matrix(quat) if np.abs(quat).max() > 1e-12 else None

    def targets(self, prim: Prim, name: str, *, required: bool = True) -> list[Prim]:
        """The prims of a relationship. One that is not `required` may be missing from the stage."""
        relationship, found = self._property(prim, name, Usd.Relationship), []
        for path in relationship.GetTargets() if relationship else []:
            target = self.usd.GetPrimAtPath(path)
            if target and target.IsActive() and target.IsDefined():
                found.append(target)
            elif required:
                raise self.error(prim, f"{name} names {path}, which the stage lacks. Correct it.")
            else:
                self.ignored(prim, f"{name} names {path}, which the stage lacks", warns=True)
        return found

    def target(self, prim: Prim, name: str) -> Prim | None:
        found = self.targets(prim, name)
        if len(found) > 1:
            raise self.error(prim, f"{name} names {len(found)} prims. Give it one.")
        return found[0] if found else None

    def transform(self, prim: Prim) -> np.ndarray:
        """From the prim's coordinates, in stage units, to the world's, in metres."""
        matrix = np.array(self._transforms.GetLocalToWorldTransform(prim)).T
        sound = np.abs(matrix).max() < _INFINITE and np.allclose(matrix[3], (0, 0, 0, 1))
        if not sound or np.linalg.svd(matrix[:3, :3], compute_uv=False)[2] < 1e-12:
            raise self.error(
                prim,
                "its transform is not finite, or has a scale of zero. Correct its xformOp "
                "attributes, or those of the prims above it.",
            )
        return np.asarray(self.upright @ np.diag([self.metre] * 3 + [1]) @ matrix)

    def pose(self, prim: Prim | None) -> np.ndarray:
        """The transform without its scale. None is the world."""
        if prim not in self._poses:
            self._poses[prim] = poses.without_scale(self.transform(prim))
        return self._poses[prim]
