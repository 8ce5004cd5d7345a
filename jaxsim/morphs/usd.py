"""The morph of a USD stage."""

from .base import FileMorph


class USD(FileMorph):
    """The rigid bodies, joints and colliders of a .usd, .usda, .usdc or .usdz file.

    `Scene.add_entity` makes one entity of them all, and `Scene.add_stage` one of each mechanism.

    Attributes:
        prim_path: Only this prim and those below it are read, in the place that the stage gives
            them. None reads the whole stage.
        ignore: Attributes, schemas and types of prim that jaxsim does not simulate, and may leave
            out rather than refuse. The refusal gives their names.
    """

    prim_path: str | None = None
    ignore: tuple[str, ...] = ()
