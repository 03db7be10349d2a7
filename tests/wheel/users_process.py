"""Under ptxemu, the bundled libraries are loaded, and yet answer to none of their usual names."""

import ctypes
from pathlib import Path

assert "ptxemu.libs/libzstd" in Path("/proc/self/maps").read_text()
names = ["ZSTD_decompress", "LZ4_decompress_safe", "elf_begin", "dwarf_begin", "json_loads", "lzma_code"]
assert [name for name in names if hasattr(ctypes.CDLL(None), name)] == []
print("as it was")
