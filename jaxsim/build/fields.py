"""The model and state of force fields, from their descriptions."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..description import FieldDescription
from ..solvers.fields.model import FieldsModel, FieldsState


def row_counts(field: FieldDescription) -> dict[str, int]:
    return {"fields": 1, "params": len(getattr(field.field, "params", ()))}


def build(fields: Sequence[FieldDescription]) -> tuple[FieldsModel, FieldsState]:
    """In NumPy. A field that has no use for a number has ones there, which are always valid."""
    given = [field.field._parameters for field in fields]
    columns: dict[str, Any] = {
        field.name: None for field in dataclasses.fields(FieldsModel) if "rank" in field.metadata
    }
    for name, example in {name: x for own in given for name, x in own.items()}.items():
        if name == "params":
            columns[name] = np.concatenate([own.get(name, ()) for own in given])
        else:
            rows = [own.get(name, np.ones_like(example)) for own in given]
            columns[name] = np.array(rows, np.int32 if name == "seed" else float)
    model = FieldsModel(
        kinds=tuple(field.field._law for field in fields),
        functions=tuple(getattr(field.field, "func", None) for field in fields),
        n_params=tuple(row_counts(field)["params"] for field in fields),
        **columns,
    )
    active: Any = np.ones(len(fields), np.int32)
    return model, FieldsState(active)
