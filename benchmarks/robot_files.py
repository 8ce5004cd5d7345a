"""The robots of the rigid benchmark, each as one file that every engine reads."""

import importlib.metadata
from pathlib import Path

import mujoco
import numpy as np
from lxml import etree

ROBOTS = ("humanoid", "ant", "go2", "panda")
STANCE = np.tile((0, 0.8, -1.5), 4)


def packaged(package, name):
    return Path(next(f for f in importlib.metadata.files(package) if f.name == name).locate())


def without_overlaps(spec):
    """Links whose hulls overlap at rest do not collide. Genesis drops such pairs by itself."""
    m = spec.compile()
    data = mujoco.MjData(m)
    mujoco.mj_forward(m, data)
    for first, second in np.unique(m.geom_bodyid[data.contact.geom], axis=0):
        spec.add_exclude(bodyname1=m.body(first).name, bodyname2=m.body(second).name)
    spec.compile()
    return spec


def go2():
    """On a floor, with position servos about a stance."""
    file = packaged("example-robot-data", "go2.urdf").resolve()
    share, tree = next(x for x in file.parents if x.name == "share"), etree.parse(file)
    etree.strip_elements(tree, "visual")
    spec = mujoco.MjSpec.from_string(etree.tounicode(tree).replace("package://", f"{share}/"))
    for joint, angle in zip(spec.joints, STANCE, strict=True):
        joint.armature, joint.damping[0] = 0.01, 1.0
        servo = spec.add_actuator(target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        servo.set_to_position(kp=40)
        servo.biasprm[0] = 40 * angle
    trunk = spec.worldbody.first_body()
    trunk.add_freejoint()
    trunk.pos = (0, 0, 0.45)
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1))
    return without_overlaps(spec).to_xml()


def robot_file(name, folder):
    if name == "panda":
        return packaged("example-robot-data", "panda.urdf").resolve()
    if name != "go2":
        return packaged("gymnasium", f"{name}.xml")
    (folder / "go2.xml").write_text(go2())
    return folder / "go2.xml"
