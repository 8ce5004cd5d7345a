"""Writing small USD stages as text, and reading back what jaxsim makes of them."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

import jaxsim as js

_TYPES = {
    "rel": "body0 body1 filteredPairs filteredGroups includes physics binding referenceJoint "
    "mimicJoint target prototypes simulationOwner",
    "point3f": "localPos0 localPos1 centerOfMass",
    "vector3f": "gravityDirection velocity",
    "quatf": "localRot0 localRot1 principalAxes orient",
    "float3": "diagonalInertia scale rotateXYZ",
    "double3": "translate",
    "double": "size radius height radiusTop radiusBottom",
    "double[]": "gear",
    "point3f[]": "points",
    "int[]": "faceVertexCounts faceVertexIndices indices",
    "color3f[]": "displayColor",
}
TYPES = {name: kind for kind, names in _TYPES.items() for name in names.split()}
GEOMETRY = (
    "size radius height radiusTop radiusBottom points prototypes purpose visibility orientation"
)
OPS = ("translate", "orient", "rotateXYZ", "scale")


def _line(key, value, is_shape):
    """`a__b` is a:b. A bare name is in the namespace that has it."""
    name = key.replace("__", ":")
    if name in OPS:
        name = f"xformOp:{name}"
    elif ":" not in name and not (name in GEOMETRY.split() or name.startswith("faceVertex")):
        name = name if name == "axis" and is_shape else f"physics:{name}"
    kind = TYPES.get(name.split(":")[-1]) or {bool: "bool", str: "token"}.get(type(value), "float")
    if kind == "rel":
        return f"rel {name} = [{', '.join(f'<{path}>' for path in value.split())}]"
    if kind == "token":
        return f'token {name} = "{value}"'
    value = np.asarray(value).tolist()
    if kind.endswith("[]"):
        value = [tuple(row) if isinstance(row, list) else row for row in value]
    elif isinstance(value, list):
        value = tuple(value)
    return f"{kind} {name} = {str(value).lower()}"


def prim(kind, name, *inside, apis="", meta="", **values):
    """A schema without "API" in its name is of UsdPhysics: "Drive:angular", or "Mass"."""
    names = [
        api if "API" in api else "Physics{}API{}{}".format(*api.partition(":"))
        for api in apis.split()
    ]
    lines = [_line(key, value, "Joint" not in kind) for key, value in values.items()]
    if order := [f"xformOp:{op}" for op in OPS if op in values]:
        lines.append(f"uniform token[] xformOpOrder = {order}")
    head = f'def {kind} "{name}" (\napiSchemas = {names}\n{meta}\n)'
    return "\n".join([head, "{", *lines, *inside, "}"])


def body(name, *inside, apis="", **values):
    return prim("Xform", name, *inside, apis=f"RigidBody Mass {apis}", **values)


def collider(kind, name="shape", *inside, apis="", **values):
    return prim(kind, name, *inside, apis=f"Collision {apis}", **values)


def ball(name, apis="", **values):
    """A body of 1 kg and 0.1 m."""
    return body(name, collider("Sphere", radius=0.1), apis=apis, **{"mass": 1} | values)


def joint(kind, name, first, second, **values):
    ends = {key: path for key, path in (("body0", first), ("body1", second)) if path}
    return prim(f"Physics{kind}Joint", name, **ends, **values)


def d6(name, first, second, apis="", **ranges):
    """Axes that are not given are locked, and those given as None are free."""
    values = {key: value for key, value in ranges.items() if key[-1] not in "XYZ"}
    for axis in map("".join, itertools.product(("trans", "rot"), "XYZ")):
        if (limit := ranges.get(axis, (1, -1))) is not None:
            apis += f" Limit:{axis}"
            values |= {f"limit__{axis}__physics__{k}": v for k, v in zip(("low", "high"), limit)}
    return joint("", name, first, second, apis=apis, **values)


def mesh_of(solid):
    faces = np.asarray(solid.faces)
    counts = [faces.shape[1]] * len(faces)
    return {
        "points": solid.vertices,
        "faceVertexCounts": counts,
        "faceVertexIndices": faces.ravel(),
    }


def text(*prims, metre=1, kilogram=1, up="Z"):
    head = (
        f'#usda 1.0\n(\nmetersPerUnit = {metre}\nkilogramsPerUnit = {kilogram}\nupAxis = "{up}"\n)'
    )
    return "\n".join([head, *prims, ""])


def load(file, material=None, **options):
    return js.Scene().add_entity(js.morphs.USD(file=file, **options), material).desc.body


def quat(axis, degrees):
    return Rotation.from_euler(axis, degrees, degrees=True).as_quat(scalar_first=True)


def matrix(wxyz):
    return Rotation.from_quat(wxyz, scalar_first=True).as_matrix()


def poses(bodies, **qpos):
    """The position and axes of each link by name, at the start or with some joints moved."""
    found = []
    for i, link in enumerate(bodies.links):
        pos, turn = found[link.parent] if link.parent >= 0 else (np.zeros(3), np.eye(3))
        pos, turn = pos + turn @ link.pos, turn @ matrix(link.quat)
        for own in (own for own in bodies.joints if own.link == i and own.type.n_qs == 1):
            move = np.multiply(own.axis, qpos.get(own.name, own.start) - own.reference)
            if own.type.name == "SLIDE":
                pos = pos + turn @ move
            else:
                turned = turn @ Rotation.from_rotvec(move).as_matrix()
                pos, turn = pos + (turn - turned) @ own.anchor, turned
        found.append((pos, turn))
    return {link.name: pose for link, pose in zip(bodies.links, found)}


class Units(NamedTuple):
    metre: float
    kilogram: float
    up: str


UNITS = [Units(1, 1, "Z"), Units(0.01, 0.001, "Y"), Units(0.0254, 0.45359237, "Z")]

ARM_MJCF = """<mujoco><option timestep="0.002" gravity="1 0 -9" integrator="implicitfast"/>
<worldbody><body name="upper" pos="0.1 0.2 1">
  <joint name="shoulder" axis="0 1 0" pos="-0.1 0 0" range="-150 170" armature="0.02"
    stiffness="3" springref="20" damping="0.2"/>
  <geom type="box" size="0.2 0.03 0.02" pos="0.1 0 0" density="800"/>
  <body name="lower" pos="0.4 0 0" euler="0 0 30">
    <joint name="elbow" axis="0 0 1"/>
    <geom type="capsule" size="0.03" fromto="0 0 0 0.2 0 0" mass="0.7"/>
    <body name="hand" pos="0.3 0 0">
      <joint name="wrist" type="slide" axis="1 0 0" range="-0.5 0.5" stiffness="50"
        springref="0.05" damping="2"/>
      <inertial pos="0 0.01 0" mass="0.4" diaginertia="0.003 0.002 0.004" euler="40 0 0"/>
</body></body></body></worldbody></mujoco>"""


def arm(units):
    """`ARM_MJCF` in other units. Its springs are drives, and its elbow names the child first."""
    m, kg, degree = 1 / units.metre, 1 / units.kilogram, math.pi / 180
    torque, v = kg * m * m, lambda *xyz: np.array(xyz) * m
    upright = quat("x", -90 * (units.up == "Y"))
    elbow = matrix(quat("z", 30))

    def drive(axis, stiffness, damping, target):
        values = {"stiffness": stiffness, "damping": damping, "targetPosition": target}
        return {"apis": f"Drive:{axis}"} | {
            f"drive__{axis}__physics__{name}": value for name, value in values.items()
        }

    parts = [
        body(
            "upper",
            collider("Cube", size=m, translate=v(0.1, 0, 0), scale=(0.4, 0.06, 0.04)),
            translate=v(0.1, 0.2, 1),
            density=800 * kg / m**3,
        ),
        body(
            "lower",
            collider("Capsule", axis="X", radius=0.03 * m, height=0.2 * m, translate=v(0.1, 0, 0)),
            translate=v(0.5, 0.2, 1),
            orient=quat("z", 30),
            mass=0.7 * kg,
        ),
        body(
            "hand",
            translate=v(0.5, 0.2, 1) + elbow @ v(0.3, 0, 0),
            orient=quat("z", 30),
            mass=0.4 * kg,
            centerOfMass=v(0, 0.01, 0),
            diagonalInertia=np.array([0.003, 0.002, 0.004]) * torque,
            principalAxes=quat("x", 40),
        ),
        joint(
            "Revolute",
            "shoulder",
            "/arm",
            "/arm/upper",
            axis="Y",
            localPos0=v(0, 0.2, 1),
            localPos1=v(-0.1, 0, 0),
            lowerLimit=-150,
            upperLimit=170,
            physxJoint__armature=0.02 * torque,
            **drive("angular", 3 * torque * degree, 0.2 * torque * degree, 20),
        ),
        joint(
            "Revolute",
            "elbow",
            "/arm/lower",
            "/arm/upper",
            axis="X",
            localRot0=quat("y", 90),
            localPos1=v(0.4, 0, 0),
            localRot1=quat("yz", (90, 30)),
        ),
        joint(
            "Prismatic",
            "wrist",
            "/arm/lower",
            "/arm/hand",
            localPos0=v(0.3, 0, 0),
            lowerLimit=-0.5 * m,
            upperLimit=0.5 * m,
            **drive("linear", 50 * kg, 2 * kg, 0.05 * m),
        ),
    ]
    scene = prim(
        "PhysicsScene",
        "scene",
        gravityDirection=matrix(upright) @ (1, 0, -9),
        gravityMagnitude=math.hypot(1, 9) * m,
        physxScene__timeStepsPerSecond=500,
    )
    whole = prim("Xform", "arm", *parts, apis="ArticulationRoot", orient=upright)
    return text(whole, scene, **units._asdict())
