"""Reads and alters recordings as docs/recording-format.md describes them, without ptxemu's own code."""

import ctypes
import struct
import zlib
from dataclasses import dataclass

ORIGIN, CHUNK, CODE, LAUNCH, RESULT, FACT, END, HANDLES = range(1, 9)
CHUNK_BYTES = 256 << 10


@dataclass
class Buffer:
    name: str
    address: int
    before: list
    after: list = None


class Fields:
    def __init__(self, data):
        self.data, self.at = data, 0

    def take(self, layout):
        values = struct.unpack_from("<" + layout, self.data, self.at)
        self.at += struct.calcsize("<" + layout)
        return values

    def string(self):
        return self.take(f"{self.take('I')[0]}s")[0].decode()

    def content(self):
        """The offsets of its chunk numbers."""
        count = -(-self.take("Q")[0] // CHUNK_BYTES)
        self.take(f"{count}I")
        return list(range(self.at - 4 * count, self.at, 4))


def decompress(stored, size):
    data = ctypes.create_string_buffer(size)
    sizes = ctypes.c_size_t(size), ctypes.c_size_t(len(stored))
    assert ctypes.CDLL("libzstd.so.1").ZSTD_decompress(data, sizes[0], stored, sizes[1]) == size
    return data.raw


class Recording:
    def __init__(self, path):
        data = path.read_bytes()
        assert data[:12] in (b"ptxemrec\1\0\0\0", b"ptxemrec\2\0\0\0")
        self.records, at = [], 12
        while at < len(data):
            kind, packing, stored_size, size, crc = struct.unpack_from("<HHIII", data, at)
            stored = data[at + 20 : at + 20 + stored_size]
            assert zlib.crc32(stored) == crc and packing < 2
            self.records.append((kind, bytearray(decompress(stored, size) if packing else stored)))
            at += 20 + stored_size

    def of_kind(self, wanted):
        return [payload for kind, payload in self.records if kind == wanted]

    def facts(self):
        return {fields.string(): fields.string() for fields in map(Fields, self.of_kind(FACT))}

    def kernels(self):
        return [Fields(payload[4:]).string() for payload in self.of_kind(LAUNCH)]

    def buffers(self, launch):
        """Of a launch that finished, counting from 1."""
        fields, buffers = Fields(self.of_kind(LAUNCH)[launch - 1]), []
        fields.take("I"), fields.string(), fields.string(), fields.string(), fields.take("11IQB")
        fields.content()
        for _ in range(fields.take("I")[0]):
            _, name, _, _ = fields.take("B"), fields.string(), fields.string(), fields.string()
            buffers.append(Buffer(name, fields.take("Q")[0], fields.content()))
        fields = Fields(self.of_kind(RESULT)[launch - 1])
        fields.take("B"), fields.string()
        for buffer in buffers:
            buffer.after = fields.content()
        return buffers

    def flip(self, launch, buffer, byte, mask=1):
        """Changes a result, in a chunk of its own since others may share the old one."""
        result, chunks = self.of_kind(RESULT)[launch - 1], self.of_kind(CHUNK)
        place = self.buffers(launch)[buffer].after[0]
        changed = bytearray(chunks[struct.unpack_from("<I", result, place)[0]])
        changed[byte] ^= mask
        struct.pack_into("<I", result, place, len(chunks))
        self.records.append((CHUNK, changed))
        self.records.sort(key=lambda record: min(record[0], CODE))

    def swap(self, launch, buffer, first, second):
        """Exchanges two 4-byte elements of a result."""
        result, chunks = self.of_kind(RESULT)[launch - 1], self.of_kind(CHUNK)
        old = chunks[struct.unpack_from("<I", result, self.buffers(launch)[buffer].after[0])[0]]
        for byte in range(4):
            difference = old[4 * first + byte] ^ old[4 * second + byte]
            self.flip(launch, buffer, 4 * first + byte, difference)
            self.flip(launch, buffer, 4 * second + byte, difference)

    def replace(self, old, new):
        for _, payload in self.records:
            payload[:] = payload.replace(old, new)

    def write(self, path):
        with path.open("wb") as file:
            file.write(b"ptxemrec\2\0\0\0")
            for kind, payload in self.records:
                header = struct.pack("<HHIII", kind, 0, len(payload), len(payload), zlib.crc32(payload))
                file.write(header + struct.pack("<I", zlib.crc32(header)) + payload)
        return path
