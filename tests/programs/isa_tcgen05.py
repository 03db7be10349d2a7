"""Kernels that fill tensor memory, run some statements on it, and return it; and the layouts of its matrices.

The layouts are those of the PTX manual and of CUTLASS's CuTe traits, which agree wherever both give one.
"""

import random
from itertools import product

from isa_kernels import CLUSTER_SYNC, Kernel, bytes_of

LANES = 128
BEFORE, AFTER = "tcgen05.fence::before_thread_sync;", "tcgen05.fence::after_thread_sync;"
SWIZZLE_MODES = {16: 0, 32: 6, 64: 4, 128: 2}
ATOMS_OF_32 = 1


class Block:
    """What a block starts with: `cells[lane][column]`, and an image of shared memory."""

    def __init__(self, seed, columns, image_bytes):
        self.rng = random.Random(seed)
        self.cells = [[self.rng.getrandbits(32) for _ in range(columns)] for _ in range(LANES)]
        self.image = bytearray(self.rng.randbytes(image_bytes))

    def put(self, lane, column, data):
        for n in range(0, len(data), 4):
            self.cells[lane][column + n // 4] = int.from_bytes(data[n : n + 4], "little")

    def put_bits(self, lane, column, position, bits, value):
        self.cells[lane][column] = (
            self.cells[lane][column] & ~((1 << bits) - 1 << position) | value << position
        )

    def put_runs(self, start, runs, swizzle, leading, stride, transposed=False, atom=16):
        """One of the manual's canonical layouts. A run is the bytes of a line, or if transposed of one k."""
        if transposed and swizzle == 16:
            leading, stride = stride, leading
        each = 4 if atom == 32 else 8
        for (n, run), at in product(enumerate(runs), range(0, len(runs[0]), 16)):
            offset = start + n // each * stride + n % each * swizzle + at // swizzle * leading + at % swizzle
            offset ^= offset // 128 % (swizzle // atom) * atom
            self.image[offset : offset + len(run[at : at + 16])] = run[at : at + 16]

    def cell_bytes(self):
        return bytes_of([cell for column in zip(*self.cells, strict=True) for cell in column])


def descriptor(register, start, mode, leading, stride, more=0):
    fields = leading >> 4 << 16 | stride >> 4 << 32 | 1 << 46 | mode << 61 | more
    return f"""add.u32 t0, at, {start}; bfe.u32 t0, t0, 4, 14;
        cvt.u64.u32 {register}, t0; or.b64 {register}, {register}, {fields:#x};"""


def committed(statements, group, multicast=None):
    """One thread of the first block issues them, and all wait. The result is in place when this ends."""
    opcode = f"tcgen05.commit.cta_group::{group}.mbarrier::arrive::one.shared::cluster"
    commit = f"{opcode}.b64 [done];"
    if group == 2 if multicast is None else multicast:
        commit = f"{opcode}.multicast::cluster.b64 [done], all;"
    elif group == 2:
        commit += f"mov.u32 t0, done; mapa.shared::cluster.u32 t0, t0, 1; {opcode}.b64 [t0];"
    return f""".reg .b16 all; mov.b16 all, {2**group - 1};
        mov.u32 t0, %cluster_ctarank; or.b32 t0, t0, thread;
        setp.ne.u32 more, t0, 0; @more bra waiting; {statements} {commit}
        waiting: mbarrier.try_wait.parity.shared.b64 more, [done], 0; @!more bra waiting; {AFTER}"""


def kernel_of(blocks, statements, extra=b"", extra_outputs=0):
    """The statements find the allocation in `base`, and their warp's lanes of it in `mine`. The words of
    `extra` and any further outputs follow those of the cells. Two blocks are a pair."""
    columns, group, row = len(blocks[0].cells[0]), len(blocks), 4 * LANES
    allocated = max(32, 1 << (columns - 1).bit_length())
    sync = f"{BEFORE} {CLUSTER_SYNC if group == 2 else 'bar.sync 0;'} {AFTER}"

    def each_column(label, start, statements):
        return f"""mad.wide.u32 own, thread, 4, {start}; mov.u32 t0, mine; add.u32 t1, mine, {columns};
            {label}: {statements}
            add.u64 own, own, {row}; add.u32 t0, t0, 1; setp.lt.u32 more, t0, t1; @more bra {label};"""

    fill = f"ld.u32 t2, [own+{len(blocks[0].image)}]; tcgen05.st.sync.aligned.32x32b.x1.b32 [t0], {{t2}};"
    dump = "tcgen05.ld.sync.aligned.32x32b.x1.b32 {t2}, [t0]; st.u32 [own], t2;"
    body = f""".shared .b64 done; .shared .b32 slot; .reg .b32 base, mine;
        setp.eq.u32 more, thread, 0; @more mbarrier.init.shared.b64 [done], 1;
        fence.mbarrier_init.release.cluster; fence.proxy.async;
        setp.ge.u32 more, thread, 32; @more bra allocated;
        tcgen05.alloc.cta_group::{group}.sync.aligned.shared::cta.b32 [slot], {allocated};
        tcgen05.relinquish_alloc_permit.cta_group::{group}.sync.aligned;
        allocated: {sync}
        ld.shared.u32 base, [slot]; and.b32 t0, thread, 96; mad.lo.u32 mine, t0, 65536, base;
        {each_column("filling", "from", fill)} tcgen05.wait::st.sync.aligned; {sync}
        {statements}
        {each_column("dumping", "to", dump)} tcgen05.wait::ld.sync.aligned; {sync}
        {"".join(f"st.u32 [own+{n * row}], o{columns + n};" for n in range(extra_outputs))}
        setp.ge.u32 more, thread, 32; @more ret;
        tcgen05.dealloc.cta_group::{group}.sync.aligned.b32 base, {allocated}; ret;"""
    data = b"".join(bytes(block.image) + block.cell_bytes() + extra for block in blocks)
    inputs, outputs = columns + len(extra) // (4 * LANES), columns + extra_outputs
    return Kernel(
        body, data, inputs, outputs, len(blocks[0].image), threads=LANES, cluster=group * (group > 1)
    )
