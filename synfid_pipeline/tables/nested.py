"""Lists, structs and maps as JSON text, which is how synfid reads them, and such text in its Arrow type again."""

import json
import uuid
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa

_UUID = "arrow.uuid"
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)


def cell_as_text(cell: Any) -> str | None:
    """A cell of a type that is neither text, a number nor a time. Bytes become hexadecimal, and none are null."""
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=_leaf_as_json)
    if cell is None or cell == b"":
        return None
    return cell.hex() if isinstance(cell, bytes) else str(cell)


def _leaf_as_json(value: Any) -> str | float:
    if isinstance(value, Decimal):
        return float(value)
    return value.hex() if isinstance(value, bytes) else str(value)


def is_read_as_text(kind: pa.DataType) -> bool:
    """Whether cells of this type go through `cell_as_text`."""
    return _is_binary(kind) or isinstance(kind, pa.BaseExtensionType) or bool(pa.types.is_nested(kind))


def from_text(cells: Sequence[str | None], kind: pa.DataType) -> pa.Array:
    """The reverse of `cell_as_text`. It raises a ValueError or a TypeError if the cells do not fit the type."""
    storage = kind.storage_type if isinstance(kind, pa.BaseExtensionType) else kind
    is_json = pa.types.is_nested(storage)
    return _array([json.loads(cell) if cell and is_json else cell for cell in cells], kind)


def _array(values: list[Any], kind: pa.DataType) -> pa.Array:
    """JSON values in this type, but without the fields that no value names: those names may be real data."""
    is_null = pa.array([value is None for value in values], pa.bool_())
    present = [value for value in values if value is not None]
    if isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name == _UUID:
            values = [value and uuid.UUID(value).hex for value in values]
        return pa.ExtensionArray.from_storage(kind, _array(values, kind.storage_type))
    if pa.types.is_struct(kind):
        names = {name for value in present for name in dict(value)}
        fields = [field for field in kind if field.name in names]
        children = [_array([dict(value or {}).get(field.name) for value in values], field.type) for field in fields]
        if not children:
            return pa.nulls(len(values))
        return pa.StructArray.from_arrays(children, [field.name for field in fields], mask=is_null)
    if isinstance(kind, (*_LISTS, pa.MapType)):
        return _lists(values, kind, is_null)
    if _is_binary(kind):
        return pa.array([value if value is None else bytes.fromhex(value) for value in values], kind)
    if pa.types.is_decimal(kind):
        digits = [value if value is None else f"{value:.{kind.scale}f}" for value in values]
        return pa.array(digits, pa.string()).cast(kind)
    return pa.array(values).cast(kind)


def _lists(values: list[Any], kind: pa.DataType, is_null: pa.Array) -> pa.Array:
    """Python's lists, or maps as lists of pairs, as an Arrow array of this type or the nearest that holds them."""
    # Arrow holds all lists' items end to end, with the offset at which each list begins.
    offsets, items = [0], list[Any]()
    for value in values:
        items += value or []
        offsets.append(len(items))
    if pa.types.is_map(kind):
        keys = _array([key for key, _ in items], kind.key_type)
        cells = _array([cell for _, cell in items], kind.item_type)
        return pa.MapArray.from_arrays(offsets, keys, cells, mask=is_null)
    lists = pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), _array(items, kind.value_type), mask=is_null)
    is_view = pa.types.is_list_view(kind) or pa.types.is_large_list_view(kind)
    return lists.cast(kind) if lists.type.value_type == kind.value_type and not is_view else lists


def _is_binary(kind: pa.DataType) -> bool:
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_fixed_size_binary(kind))
