"""Writes an ONNX model that is a chain of nodes, from batches of floats to others.

The file is a protocol buffer, and the few messages needed are encoded here, with the field numbers
of onnx.proto: loading the onnx package would take ten times as long as all the rest of an export.
"""

import struct
from collections.abc import Mapping
from importlib.metadata import version

import torch
from torch import Tensor

INPUT, OUTPUT = "observation", "action"
MEMORY_INPUT, MEMORY_OUTPUT = "memory", "next_memory"
_OPSET, _IR_VERSION = 17, 8  # the oldest with LayerNormalization, so that old runtimes load it
_FLOAT, _INT64 = 1, 7

_Field = tuple[int, float | str | bytes]
_Attribute = float | tuple[int, ...]


class Chain:
    """Each node takes the output of the one before, and then its own operands."""

    def __init__(self, name: str = INPUT, batch: int | str = "batch") -> None:
        """A `batch` that is a name may have any length."""
        self.last = self._input = name
        self._batch = batch
        self._graph: list[_Field] = []
        self._more: list[_Field] = []

    def add(
        self, kind: str, *operands: Tensor | str, to: str | None = None, **attributes: _Attribute
    ) -> str:
        """An operand is a constant, float32 or int64, or an earlier result. So is `to`, which the
        node takes in place of the last result."""
        name, inputs = f"{kind.lower()}_{len(self._graph)}", [to or self.last]
        for operand in operands:
            inputs.append(operand if isinstance(operand, str) else f"{name}.{len(inputs)}")
            if isinstance(operand, Tensor):
                self._graph.append((5, _tensor(inputs[-1], operand)))  # initializer
        self._graph.append((1, _node(kind, inputs, name, attributes)))
        self.last = name
        return name

    def columns(self, of: str, start: int, size: int) -> str:
        return self.add("Slice", *(torch.tensor([n]) for n in (start, start + size, 1)), to=of)

    def carry(self, memory: str, size: int) -> None:
        """Take `MEMORY_INPUT` too, and give the result `memory` as the next one."""
        self._graph.append((1, _node("Identity", [memory], MEMORY_OUTPUT, {})))
        self._more = [
            (11, _table(MEMORY_INPUT, self._batch, size)),
            (12, _table(MEMORY_OUTPUT, self._batch, size)),
        ]

    def model(self, inputs: int, outputs: int, metadata: Mapping[str, str]) -> bytes:
        graph = _message(
            *self._graph,
            (1, _node("Identity", [self.last], OUTPUT, {})),
            (2, "policy"),  # name
            (11, _table(self._input, self._batch, inputs)),
            (12, _table(OUTPUT, self._batch, outputs)),
            *self._more,
        )
        return _message(
            (1, _IR_VERSION),
            (2, "unilab"),  # producer_name
            (3, version("unilab")),
            (7, graph),
            (8, _message((1, ""), (2, _OPSET))),  # the default domain
            *((14, _message((1, key), (2, text))) for key, text in metadata.items()),
        )


def _node(kind: str, inputs: list[str], output: str, attributes: Mapping[str, _Attribute]) -> bytes:
    return _message(
        *((1, name) for name in inputs),
        (2, output),
        (3, output),  # name
        (4, kind),
        *((5, _attribute(name, value)) for name, value in attributes.items()),
    )


def _attribute(name: str, value: _Attribute) -> bytes:
    if isinstance(value, tuple):
        return _message((1, name), *((8, each) for each in value), (20, 7))  # ints and INTS
    field, kind = (3, 2) if isinstance(value, int) else (2, 1)  # i and INT, or f and FLOAT
    return _message((1, name), (field, value), (20, kind))


def _tensor(name: str, values: Tensor) -> bytes:
    kind, layout = (_FLOAT, "<f4") if values.is_floating_point() else (_INT64, "<i8")
    raw = values.detach().numpy().astype(layout).tobytes()
    return _message(*((1, size) for size in values.shape), (2, kind), (8, name), (9, raw))


def _table(name: str, rows: int | str, columns: int) -> bytes:
    """A ValueInfoProto."""
    shape = _message((1, _message((1 + isinstance(rows, str), rows))), (1, _message((1, columns))))
    return _message((1, name), (2, _message((1, _message((1, _FLOAT), (2, shape))))))


def _message(*fields: _Field) -> bytes:
    """Each field is a tag, of its number and its wire type, and then its value."""
    parts = []
    for number, value in fields:
        if isinstance(value, int):
            parts += [_varint(number << 3), _varint(value)]
        elif isinstance(value, float):
            parts += [_varint(number << 3 | 5), struct.pack("<f", value)]
        else:
            raw = value.encode() if isinstance(value, str) else value
            parts += [_varint(number << 3 | 2), _varint(len(raw)), raw]
    return b"".join(parts)


def _varint(value: int) -> bytes:
    """Seven bits to a byte, lowest first. The top bit says that more follow."""
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)
