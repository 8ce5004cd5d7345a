"""Small URDF files, as text."""

import jaxsim as js


def inertial(mass=1, moments=(1, 1, 1), origin=""):
    tensor = '<inertia ixx="{}" iyy="{}" izz="{}"/>'.format(*moments)
    return f'<inertial><origin {origin}/><mass value="{mass}"/>{tensor}</inertial>'


def shape(geometry, origin="", tag="collision"):
    return f"<{tag}><origin {origin}/><geometry>{geometry}</geometry></{tag}>"


BOX = shape('<box size="0.1 0.2 0.3"/>')


def link(name, *inner, mass=None):
    """`mass` is its <inertial>, which is otherwise a valid one."""
    return f'<link name="{name}">{inertial() if mass is None else mass}{"".join(inner)}</link>'


def joint(name, kind, parent, child, inner=""):
    ends = f'<parent link="{parent}"/><child link="{child}"/>'
    return f'<joint name="{name}" type="{kind}">{ends}{inner}</joint>'


def robot(*inner):
    return f'<robot name="r">{"".join(inner)}</robot>'


def body_of(path, **arguments):
    return js.Scene().add_entity(js.morphs.URDF(file=path, **arguments)).desc.body
