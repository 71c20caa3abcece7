"""TensorFlow's checkpoint files, read and written without TensorFlow.

The data file holds the tensors' bytes, one after another. The index file is a LevelDB table, from each
tensor's name to its shape, place and checksum.
"""

import io
import math
import struct
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import google_crc32c
import numpy as np
from google.protobuf import descriptor_pb2, message_factory  # type: ignore[import-untyped]
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

from racecar_rl.errors import InputError

INDEX, DATA = ".index", ".data-00000-of-00001"
_HEADER = bytes.fromhex("08011a020801")
"""The value of the empty key: one data file, written by version 1."""
_MAGIC = struct.pack("<Q", 0xDB4775248B80FB57)
_FOOTER = 48
_FLOAT32 = 1


def _entry_class() -> Any:
    """The fields of TensorFlow's BundleEntryProto that matter here."""
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="bundle.proto", package="bundle")
    file.message_type.add(name="Axis").field.add(name="size", number=1, type=field.TYPE_INT64)
    shape = file.message_type.add(name="Shape")
    shape.field.add(name="axes", number=2, type_name=".bundle.Axis", label=field.LABEL_REPEATED)
    entry = file.message_type.add(name="Entry")
    entry.field.add(name="dtype", number=1, type=field.TYPE_INT32)
    entry.field.add(name="shape", number=2, type_name=".bundle.Shape")
    entry.field.add(name="offset", number=4, type=field.TYPE_UINT64)
    entry.field.add(name="size", number=5, type=field.TYPE_UINT64)
    entry.field.add(name="checksum", number=6, type=field.TYPE_FIXED32)
    return message_factory.GetMessages([file])["bundle.Entry"]


_Entry = _entry_class()


def write_bundle(tensors: Mapping[str, np.ndarray]) -> dict[str, bytes]:
    """The two files, by their suffixes. Every tensor is stored as float32."""
    data, entries = io.BytesIO(), [(b"", _HEADER)]
    for name in sorted(tensors):
        values = tensors[name].astype("<f4").tobytes()
        shape = {"axes": [{"size": size} for size in tensors[name].shape]}
        entry = _Entry(
            dtype=_FLOAT32, shape=shape, offset=data.tell(), size=len(values), checksum=masked_crc(values)
        )
        entries.append((name.encode(), entry.SerializeToString()))
        data.write(values)
    index = io.BytesIO()
    place = _write_block(index, entries)
    footer = _write_block(index, []) + _write_block(index, [(entries[-1][0], place)])
    index.write(footer.ljust(_FOOTER - len(_MAGIC), b"\0") + _MAGIC)
    return {INDEX: index.getvalue(), DATA: data.getvalue()}


def read_bundle(index: bytes, data: bytes, prefix: str, source: str) -> dict[str, np.ndarray]:
    """The float32 tensors whose names begin with `prefix`."""
    tensors = {}
    try:
        if not index.endswith(_MAGIC):
            raise ValueError("its index does not end as one should")
        footer = io.BytesIO(index[-_FOOTER:])
        _read_block(index, footer)  # of the table's own properties
        for _, place in _read_block(index, footer):
            for key, value in _read_block(index, io.BytesIO(place)):
                name = key.decode()
                if name and name.startswith(prefix) and (entry := _Entry.FromString(value)).dtype == _FLOAT32:
                    tensors[name] = _tensor(entry, data, name)
    except (ValueError, IndexError, struct.error, DecodeError) as error:
        raise InputError(f"{source} is damaged, or is not a TensorFlow checkpoint: {error}.") from error
    return tensors


def _tensor(entry: Any, data: bytes, name: str) -> np.ndarray:
    values, shape = data[entry.offset : entry.offset + entry.size], [axis.size for axis in entry.shape.axes]
    if len(values) != 4 * math.prod(shape) or masked_crc(values) != entry.checksum:
        raise ValueError(f"its data file does not hold {name}")
    return np.frombuffer(values, "<f4").reshape(shape)


def _write_block(file: io.BytesIO, entries: Iterable[tuple[bytes, bytes]]) -> bytes:
    """Returns the block's place."""
    block = b"".join(_numbers(0, len(key), len(value)) + key + value for key, value in entries)
    block += struct.pack("<II", 0, 1)  # one point, the start, from which keys can be read
    place = _numbers(file.tell(), len(block))
    file.write(block + b"\0" + struct.pack("<I", masked_crc(block + b"\0")))  # 0 is for no compression
    return place


def _read_block(index: bytes, place: io.BytesIO) -> list[tuple[bytes, bytes]]:
    start, size = _read_numbers(place, 2)
    kind, checksum = struct.unpack("<BI", index[start + size : start + size + 5])
    if kind or checksum != masked_crc(index[start : start + size + 1]):
        raise ValueError("its index has a wrong checksum")
    block = index[start : start + size]
    end = size - 4 * (1 + int.from_bytes(block[-4:], "little"))
    file, key, entries = io.BytesIO(block), b"", []
    while file.tell() < end:
        shared, more, length = (min(number, size) for number in _read_numbers(file, 3))
        key = key[:shared] + file.read(more)
        entries.append((key, file.read(length)))
    return entries


def _numbers(*numbers: int) -> bytes:
    """Seven bits to a byte, lowest first. The eighth says that more follow."""
    written = bytearray()
    for number in numbers:
        while number >= 0x80:
            written.append(number & 0x7F | 0x80)
            number >>= 7
        written.append(number)
    return bytes(written)


def _read_numbers(file: io.BytesIO, count: int) -> Iterator[int]:
    for _ in range(count):
        number = 0
        for shift in range(0, 64, 7):
            byte = file.read(1)[0]
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
        yield number


def masked_crc(data: bytes) -> int:
    """CRC-32C, masked as LevelDB does, and TensorFlow in all its files."""
    crc = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF
