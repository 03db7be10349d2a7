"""The copies and stores that Blackwell adds, and the cancelling of clusters."""

import random
from dataclasses import replace
from itertools import cycle, product

import pytest
from isa_kernels import CLUSTER_SYNC, COUNTED, Kernel, await_bytes, spellings, vector, words_of
from isa_narrow import bits_of_codes
from test_isa_tensors import TensorMap, dense, im2col, index_of, listed, tiled

pytest_plugins = ["isa_kernels"]

# In a block's input. Shared memory starts as a copy of all before MAP.
BARRIER, MAP, TENSOR, TENSOR_BYTES = 3072, 3200, 3328, 4096
U4, U4_PADDED, U6_PADDED = 13, 14, 15  # of CUtensorMapDataType
TENSOR_DATA = random.Random(0).randbytes(TENSOR_BYTES)
BOX_DATA = random.Random(1).randbytes(BARRIER)


class Map(TensorMap):
    mode = ""

    def __str__(self):
        word, _, _, *rest = super().__str__().split()
        return " ".join([self.mode or word, str(MAP), str(TENSOR), *rest])


def as_map(tensor_map, mode=""):
    placed = Map(**vars(tensor_map))
    object.__setattr__(placed, "mode", mode)
    return placed


def case(tensor_map, statements, boxes=({}, {}), tensor=None, awaited=(0, 0)):
    """The second block of a pair runs the statements. What changes is given as {offset: bytes}."""
    body = f"""mbarrier.init.shared.b64 [at+{BARRIER}], 1; fence.mbarrier_init.release.cluster;
        fence.proxy.async; {CLUSTER_SYNC}
        add.u64 w1, from, {MAP}; mov.u32 t3, %cluster_ctarank; setp.eq.u32 more, t3, 0;
        selp.u32 t3, {awaited[0]}, {awaited[1]}, more; add.u32 t4, at, {BARRIER}; @more bra issued;
        {statements} cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;
        issued: {await_bytes(f"at+{BARRIER}", "t3")} {CLUSTER_SYNC}"""
    block = BOX_DATA.ljust(TENSOR, b"\0") + TENSOR_DATA
    how = {"returns_image": True, "returns_input": True, "threads": 1, "cluster": 2}
    kernel = Kernel(body, 2 * block, (len(block) - MAP) // 4, 0, MAP, objects=[tensor_map], **how)

    def changed(data, changes):
        data = bytearray(data)
        for offset, piece in changes.items():
            data[offset : offset + len(piece)] = piece
        return data

    def is_right(output):
        got = [output[:BARRIER], output[MAP:][:BARRIER], output[2 * MAP + TENSOR :][:TENSOR_BYTES]]
        return got == [
            changed(BOX_DATA, boxes[0]),
            changed(BOX_DATA, boxes[1]),
            changed(TENSOR_DATA, tensor or {}),
        ]

    # Both blocks use the map and the tensor of the first.
    return replace(kernel, body=f"ld.param.u64 from, [input]; {body}"), is_right


def words_at(indices):
    return b"".join(bytes(4) if index is None else TENSOR_DATA[4 * index :][:4] for index in indices)


def load(tensor_map, corner, box, mode="", offsets=(), way="shared::cluster", size=None, before=""):
    """`way` has the space, and any words for a multicast or a pair. A pair signals its first block."""
    box = box if isinstance(box, dict) else {0: box}
    size, rank = size or sum(map(len, box.values())), len(tensor_map.extents)
    space, _, words = way.partition(".")
    multicast, paired = "multicast" in way, "cta_group::2" in way and space == "shared::cluster"
    source = ", ".join([f"[w1, {listed(corner)}]", *[listed(offsets)] * bool(offsets)])
    operands = ", ".join(
        ["[at]", f"[w1, {listed(corner)}]", "[t4]", *[listed(offsets)] * bool(offsets), *["3"] * multicast]
    )
    statements = f"""{before} {"and.b32 t4, t4, 0xfeffffff;" * paired}
        cp.async.bulk.prefetch.tensor.{rank}d.L2.global{mode} {source};
        cp.async.bulk.tensor.{rank}d.{space}.global{mode}.{COUNTED}{"." * bool(words)}{words} {operands};"""
    awaited = (size * (1 + multicast), 0) if paired else (size * multicast, size)
    return case(tensor_map, statements, (box if multicast else {}, box), awaited=awaited)


def store(tensor_map, corner, tensor, mode=""):
    opcode = f"cp.async.bulk.tensor.2d.global.shared::cta{mode}.bulk_group"
    return case(tensor_map, f"{opcode} [w1, {listed(corner)}], [at];", tensor=tensor)


def wide(rank, is_128):
    """Pixels run along one row of each image. The halo is 2, and the offset 1."""
    extents = (4, 7, *[2] * (rank - 3), 6)
    main = list(range(128 if is_128 else 5))
    halos = [32 * part + n for n in range(2) for part in range(1, 5)] if is_128 else [5, 6]
    pixels = [((3 + n) % 7 + 1, *[1] * (rank - 3), (3 + n) // 7) for n in main + halos]
    indices = [index_of(extents, (channel, *pixel)) for pixel in pixels for channel in range(4)]
    mode = "im2col::w" + "::128" * is_128
    return as_map(dense(extents), mode), (0, 3, *[1] * (rank - 3), 0), words_at(indices), f".{mode}", (2, 1)


ROWS = (5, 0, 9, 2)  # the third is outside


def check(launch, cases, gpu="b200", target="sm_100a"):
    outputs = launch([kernel for kernel, _ in cases], gpu=gpu, target=target, assemble=True)
    assert not [
        kernel.body for (kernel, is_right), output in zip(cases, outputs, strict=True) if not is_right(output)
    ]


def test_modes_and_pairs(launch):
    rows_map = as_map(dense((12, 6), (8, 1)))
    gathered = [index_of((12, 6), (8 + x, row)) for row in ROWS for x in range(8)]
    cases, tile_words = [], cycle(["", ".tile", ".tile"])
    ways = spellings(
        "shared::cta|shared::cluster.cta_group::1|cta_group::2",
        "shared::cluster.multicast::cluster.cta_group::1|cta_group::2",
    )
    for n, way in enumerate(ways):
        for rank in range(1, 6):
            tensor_map, corner, indices = tiled(rank)
            cases.append(load(as_map(tensor_map), corner, words_at(indices), next(tile_words), way=way))
        for rank in range(3, 6):
            tensor_map, corner, indices = im2col(rank, 1)
            cases.append(
                load(as_map(tensor_map), corner, words_at(indices), ".im2col", (1, 0, 0)[: rank - 2], way)
            )
            cases.append(load(*wide(rank, (n + rank) % 2), way=way))
        cases.append(load(rows_map, (8, *ROWS), words_at(gathered), ".tile::gather4", way=way))
    scattered = {4 * index: BOX_DATA[4 * n :][:4] for n, index in enumerate(gathered) if index is not None}
    check(launch, [*cases, store(rows_map, (8, *ROWS), scattered, ".tile::scatter4")])


def test_elements_of_less_than_a_byte(launch):
    def rows_of(kind, row_bytes):
        return Map((256, 4), (row_bytes,), (128, 2), kind=kind)

    def padded(row_bytes):
        size = row_bytes // 16
        starts = [row * row_bytes + row_bytes // 2 + n * size for row in (1, 2) for n in range(8)]
        return {16 * n: TENSOR_DATA[start:][:size] for n, start in enumerate(starts)}

    packed = {
        row * 192 + 96: bits_of_codes([byte % 64 for byte in BOX_DATA[128 * (row - 1) :][:128]], 6)
        for row in (1, 2)
    }
    cases = [
        load(rows_of(U4, 128), (128, 1), TENSOR_DATA[192:256] + TENSOR_DATA[320:384]),
        load(rows_of(U4_PADDED, 128), (128, 1), padded(128)),
        load(rows_of(U6_PADDED, 192), (128, 1), padded(192)),
        store(rows_of(U4, 128), (128, 1), {192: BOX_DATA[:64], 320: BOX_DATA[64:128]}),
        store(rows_of(U6_PADDED, 192), (128, 1), packed),
    ]
    check(launch, cases)


# The manual's tables: for each row of 128 bytes, which 16 bytes of the source come at each place.
ATOMS_OF_32 = ["01234567", "23016745", "45670123", "67452301"]
ATOMS_OF_64 = ["01234567", "45670123"] * 2
SWIZZLE_96 = ["01234567", "10325476"] * 2


def test_swizzles(launch):
    def arranged(table, flips=False):
        chunks = [
            (row, TENSOR_DATA[128 * row + 16 * int(digit) :][:16])
            for row, digits in enumerate(table)
            for digit in digits
        ]
        return b"".join(chunk[8:] + chunk[:8] if flips and row % 2 else chunk for row, chunk in chunks)

    def replaced(field, value):
        return f"""tensormap.replace.tile.{field}.global.b1024.b32 [w1], {value};
            fence.proxy.tensormap::generic.release.gpu;
            fence.proxy.tensormap::generic.acquire.gpu [w1], 128;"""

    square = dense((32, 4), (32, 4))
    cases = [
        load(as_map(replace(square, swizzle=4)), (0, 0), arranged(ATOMS_OF_32)),
        load(as_map(replace(square, swizzle=5)), (0, 0), arranged(ATOMS_OF_32, flips=True)),
        load(as_map(replace(square, swizzle=6)), (0, 0), arranged(ATOMS_OF_64)),
        load(
            as_map(replace(square, swizzle=3)),
            (0, 0),
            arranged(ATOMS_OF_64),
            before=replaced("swizzle_atomicity", 3),
        ),
        load(
            as_map(dense((24, 4), (24, 4))),
            (0, 0),
            arranged(SWIZZLE_96[:3]),
            before=replaced("swizzle_mode", 4),
        ),
    ]
    check(launch, cases, gpu="b300", target="sm_103a")


def test_stores_and_byte_masks(launch):
    data = random.Random(0).randbytes(64)

    def one(body, wanted_image=data, wanted_input=data):
        kernel = Kernel(body, data + bytes(4), 1, 0, 64, returns_image=True, returns_input=True, threads=1)
        return kernel, wanted_image + wanted_input + bytes(4)

    cleared = data[:8] + bytes(24) + data[32:]
    masked = bytes(data[n + 32] if n < 32 and 0x80F5 >> n % 16 & 1 else data[n] for n in range(64))
    copy = "cp.async.bulk.global.shared::cta.bulk_group.cp_mask [from], [at+32], 32, 0x80f5;"
    wait = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
    cases = [
        one("st.bulk.weak.shared::cta [at+8], 24, 0;", cleared),
        one("cvta.shared.u64 w1, image; mov.u64 w2, 24; st.bulk [w1+8], w2, 0;", cleared),
        one(f"fence.proxy.async; {copy} {wait}", wanted_input=masked),
    ]
    for opcode in spellings(
        "st.async.release.gpu.global.b8|u8|s8|b16|u16|s16|b32|u32|s32|f32|b64|u64|s64|f64",
        "st.async.mmio.release.sys.u32",
    ):
        bits = int(opcode.rpartition(".")[2][1:])
        body = f".reg .b{bits} v; ld.b{bits} v, [from+32]; {opcode} [from], v;"
        cases.append(one(body, wanted_input=data[32:][: bits // 8] + data[bits // 8 :]))
    for opcode in spellings("red.async.release.gpu.global.add.u32|s32|u64|s64"):
        size = int(opcode[-2:]) // 8
        total = (int.from_bytes(data[:size], "little") + 77) % 256**size
        cases.append(one(f"{opcode} [from], 77;", wanted_input=total.to_bytes(size, "little") + data[size:]))
    for kind, (count, bits) in product(["e4m3", "e5m2"], [(4, 8), (2, 16), (1, 32)]):
        ending, values = (
            f"{f'.v{count}' * (count > 1)}.{kind}{f'x{bits // 8}' * (bits > 8)}",
            vector("v", 0, count),
        )
        for operation in "min", "max", "add", "add.acc::f16":
            body = f""".reg .b{bits} v<4>; multimem.ld_reduce.{operation}{ending} {values}, [from+32];
                multimem.st{ending} [from], {values};"""
            cases.append(one(body, wanted_input=data[32:36] + data[4:]))
    newer = one(f"fence.proxy.async; multimem.{copy} {wait}", wanted_input=masked)
    for group, assemble in (cases, True), ([newer], False):
        outputs = launch([kernel for kernel, _ in group], gpu="b200", target="sm_100a", assemble=assemble)
        assert not [
            kernel.body for (kernel, wanted), got in zip(group, outputs, strict=True) if got != wanted
        ]


@pytest.mark.parametrize("size", [1, 2])
def test_each_block_is_run_or_cancelled_once(launch, size):
    """Each adds 1 to its own word and to those of the blocks that it cancels, which it also counts."""
    blocks, multicast = 96, ".multicast::cluster::all" * (size > 1)
    body = f""".reg .b128 response; .reg .pred leads; .shared .b64 bar; .shared .align 16 .b8 reply[16];
        ld.param.u64 to, [input]; mbarrier.init.shared.b64 [bar], 1; fence.mbarrier_init.release.cluster;
        mov.u32 t3, %ctaid.x; mov.u32 t4, %cluster_ctarank; setp.eq.u32 leads, t4, 0; mov.u32 t5, 0;
    work:
        mad.wide.u32 w1, t3, 4, to; red.add.u32 [w1], 1;
        mbarrier.arrive.expect_tx.shared.b64 _, [bar], 16; fence.proxy.async; {CLUSTER_SYNC}
        @!leads bra waiting;
        clusterlaunchcontrol.try_cancel.async.shared::cta.{COUNTED}{multicast}.b128 [reply], [bar];
    waiting:
        mbarrier.try_wait.parity.shared.b64 more, [bar], t5; @!more bra waiting;
        xor.b32 t5, t5, 1; ld.shared.b128 response, [reply];
        clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 more, response;
        @!more ret;
        clusterlaunchcontrol.query_cancel.get_first_ctaid.v4.b32.b128 {{t3, t6, t7, _}}, response;
        clusterlaunchcontrol.query_cancel.get_first_ctaid::x.b32.b128 t8, response;
        clusterlaunchcontrol.query_cancel.get_first_ctaid::y.b32.b128 t9, response;
        clusterlaunchcontrol.query_cancel.get_first_ctaid::z.b32.b128 t10, response;
        add.u32 t3, t3, t8; shr.u32 t3, t3, 1; add.u32 t3, t3, t4;
        add.u32 t3, t3, t6; add.u32 t3, t3, t7; add.u32 t3, t3, t9; add.u32 t3, t3, t10;
        red.add.u32 [to+{4 * blocks}], 1;
        bra work;"""
    kernel = Kernel(body, bytes(16 * blocks), 4, 1, threads=1, cluster=size, returns_input=True)
    [output] = launch([kernel], gpu="b200", target="sm_100a", assemble=True)
    counts = words_of(output[4 * blocks :])
    assert counts[:blocks] == [1] * blocks
    assert 0 < counts[blocks] <= blocks - size
