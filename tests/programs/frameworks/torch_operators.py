"""Right programs that use only PyTorch's own operators. The oracle is PyTorch on the CPU. Needs two cards."""

import copy
import gc
import io
import threading
import warnings

import torch
import torch.nn.functional as F
from scenarios import main, scenario
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.bias import causal_lower_right

torch.manual_seed(0)


def close(on_card, on_cpu, tolerance=1e-4):
    torch.testing.assert_close(
        on_card, on_cpu, atol=tolerance, rtol=tolerance, check_device=False, check_dtype=False
    )


def raises(kind, words, function):
    try:
        function()
    except kind as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"no {kind.__name__}")


def agree(function, *inputs, dtype=torch.float32, tolerance=1e-4):
    """In its result and its gradients."""
    on_card = [x.to("cuda", dtype).requires_grad_() for x in inputs]
    on_cpu = [x.detach().cpu().float().requires_grad_() for x in on_card]
    results = function(*on_card), function(*on_cpu)
    assert results[0].is_cuda
    close(*results, tolerance)
    for result in results:
        result.float().square().sum().backward()
    close([x.grad for x in on_card], [x.grad for x in on_cpu], 4 * tolerance)


def trains_alike(model, inputs, optimizer=torch.optim.AdamW, **options):
    losses = []
    for device in "cuda", "cpu":
        twin = copy.deepcopy(model).to(device)
        steps, history = optimizer(twin.parameters(), lr=0.01, **options), []
        for _ in range(3):
            output = twin(inputs.to(device))
            loss = (output[0] if isinstance(output, tuple) else output).sub(1).square().mean()
            steps.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(twin.parameters(), 1)
            steps.step()
            history.append(loss.item())
        losses.append(history)
    close(*losses, 1e-3)


@scenario
def ordinary_operators():
    agree(lambda x: (x @ x.t()).softmax(1), torch.randn(8, 16))
    agree(lambda x: x.permute(2, 0, 1)[::2, 1:].contiguous().cumsum(1) % 3, torch.randn(3, 4, 5))
    agree(
        lambda x: F.log_softmax(x, 1, dtype=torch.float32),
        torch.randn(4, 8),
        dtype=torch.half,
        tolerance=1e-2,
    )
    agree(lambda x, w: F.rms_norm(F.layer_norm(x, [8], w), [8], w), torch.randn(4, 8), torch.randn(8))
    assert torch.ones(4, device="cuda").half().tolist() == [1] * 4
    assert str(torch.arange(2.0, device="cuda")) == "tensor([0., 1.], device='cuda:0')"
    z = torch.randn(3, 3, dtype=torch.cfloat)
    close(z.cuda().conj() @ z.cuda().mH, z.conj() @ z.mH)


@scenario
def results_in_place():
    x = torch.arange(12.0, device="cuda").view(3, 4)
    address, version = x.data_ptr(), x._version
    x[:, 1].mul_(2)
    assert (x.data_ptr(), x._version, x[:, 1].tolist()) == (address, version + 1, [2, 10, 18])
    whole = torch.tensor([7.0, 8.0], device="cuda")
    grown = torch.add(x, 1, out=whole[2:])
    close(grown, x.cpu() + 1)
    assert whole.tolist() == [7, 8]
    raises(RuntimeError, "single memory location", lambda: x[:2].add_(x[1:]))


@scenario
def large_results_again():
    x = torch.randint(9, (256, 256))
    for _ in range(2):
        for function in (
            lambda x: x.t() * 2,
            lambda x: x.t() * 2.5,
            lambda x: x % 2,
            lambda x: x.half() @ x.half(),
        ):
            result, expected = function(x.cuda()), function(x)
            assert (result.dtype, result.stride()) == (expected.dtype, expected.stride())
            close(result, expected, 2e-3)


@scenario
def errors_of_a_card():
    x = torch.ones(3, device="cuda")
    raises(RuntimeError, "same device", lambda: x + torch.ones(3))
    raises(RuntimeError, "same device", lambda: x + x.to("cuda:1"))
    raises(IndexError, "out of bounds", lambda: x[torch.tensor([3], device="cuda")])
    raises(RuntimeError, "dtype", lambda: x[None].half() @ x[:, None])
    assert (x + torch.tensor(2)).tolist() == [3] * 3
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        x[:1].std()
    assert [warning.filename for warning in caught] == [__file__]


@scenario
def random_numbers_follow_the_cards_generator():
    state = torch.get_rng_state()
    torch.cuda.manual_seed(5)
    first = (
        torch.rand(8, device="cuda"),
        F.dropout(torch.ones(64, device="cuda")),
        torch.rand(8, device="cuda"),
    )
    torch.cuda.manual_seed(5)
    second = torch.rand(8, device="cuda"), F.dropout(torch.ones(64, device="cuda"))
    close(first[:2], second, 0)
    assert not torch.equal(first[0], first[2]) and torch.equal(state, torch.get_rng_state())
    own = [torch.randn(8, device="cuda", generator=torch.Generator("cuda").manual_seed(1)) for _ in range(2)]
    assert torch.equal(*own)


@scenario
def convolutions_and_fused_optimizers():
    torch.backends.cudnn.enabled = torch.backends.cudnn.benchmark = True
    model = nn.Sequential(nn.Conv2d(3, 4, 3, bias=False), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2))
    trains_alike(model, torch.randn(2, 3, 8, 8), fused=True)
    trains_alike(model, torch.randn(2, 3, 8, 8), torch.optim.SGD, momentum=0.9, foreach=True)
    twins, images = (copy.deepcopy(model).cuda(), model), torch.randn(2, 3, 8, 8)
    twins[0](images.cuda()), twins[1](images)
    close(twins[0][1].running_mean, twins[1][1].running_mean)


@scenario
def steps_of_sync_batch_norm():
    x, weight, bias, d_y = torch.randn(6, 3, 2), torch.randn(3), torch.randn(3), torch.randn(6, 3, 2)
    running = [torch.zeros(3), torch.ones(3)]
    card_x, card_weight, card_bias, card_d_y, *card_running = (
        t.cuda() for t in (x, weight, bias, d_y, *running)
    )
    y = F.batch_norm(x.requires_grad_(), *running, weight.requires_grad_(), bias, training=True)
    y.backward(d_y)
    parts = map(
        torch.stack, zip(*(torch.batch_norm_stats(part, 1e-5) for part in card_x.split(4)), strict=True)
    )
    counts = torch.tensor([8.0, 4.0], device="cuda")
    stats = torch.batch_norm_gather_stats_with_counts(card_x, *parts, *card_running, 0.1, 1e-5, counts)
    close(torch.batch_norm_elemt(card_x, card_weight, card_bias, *stats, 1e-5), y)
    *sums, d_weight, _ = torch.batch_norm_backward_reduce(
        card_d_y, card_x, *stats, card_weight, True, True, True
    )
    d_x = torch.batch_norm_backward_elemt(card_d_y, card_x, *stats, card_weight, *sums, counts.int())
    close([d_x, d_weight, *card_running], [x.grad, weight.grad, *running])


@scenario
def narrow_types():
    a, b = (torch.randn(128, 256).to(torch.float8_e4m3fn) for _ in range(2))
    scale_a, scale_b = torch.rand(128, 2), torch.rand(2, 1)
    halves = zip(a.float().chunk(2, 1), b.float().chunk(2, 1), scale_a.t(), scale_b, strict=True)
    expected = sum((left @ right.t()) * rows[:, None] * block for left, right, rows, block in halves)
    operands = (x.cuda() for x in (a, b.t(), scale_a, scale_b))
    close(torch._scaled_mm(*operands, out_dtype=torch.float32), expected)
    signal = torch.randn(8).half()
    spectrum = torch.fft.rfft(signal.cuda())
    assert spectrum.dtype == torch.chalf
    close(spectrum.cfloat(), torch.fft.rfft(signal.float()), 1e-2)


@scenario
def recurrent_layers():
    for layer in nn.LSTM, nn.GRU, nn.RNN:
        model, inputs = layer(3, 4, 2, bidirectional=True), torch.randn(5, 2, 3)
        agree(lambda x, model=model: copy.deepcopy(model).to(x.device)(x)[0], inputs)
        trains_alike(model, inputs)
    packed = nn.utils.rnn.pack_padded_sequence(inputs, [5, 2])
    close(copy.deepcopy(model).cuda()(packed.cuda())[1], model(packed)[1])


@scenario
def attention_by_each_backend():
    inputs = [torch.randn(2, 4, 24, 16) / 2 for _ in range(3)]
    fused = SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.CUDNN_ATTENTION

    def by(backend, **options):
        def attend(q, *rest):
            with sdpa_kernel(backend if q.is_cuda else SDPBackend.MATH):
                return F.scaled_dot_product_attention(q, *rest, **options)

        return attend

    for backend in fused:
        agree(by(backend, is_causal=True), *inputs, dtype=torch.half, tolerance=4e-3)
    grouped = [inputs[0], inputs[1][:, :2], inputs[2][:, :2]]
    agree(by(fused[0], enable_gqa=True, scale=0.5), *grouped, dtype=torch.half, tolerance=4e-3)
    agree(by(fused[1]), *inputs, torch.randn(2, 4, 24, 24))
    lower_right = causal_lower_right(8, 24)
    agree(lambda q, k, v: F.scaled_dot_product_attention(q[:, :, :8], k, v, lower_right), *inputs)
    # The output is linear in the values, so only the same dropout in both passes gives this sum.
    q, k, v = (x.cuda().requires_grad_() for x in inputs)
    total = F.scaled_dot_product_attention(q, k, v, dropout_p=0.5).sum()
    close((torch.autograd.grad(total, v)[0] * v).sum(), total, 1e-3)


@scenario
def transformer_with_padding():
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 2, 32, 0, batch_first=True), 2)
    inputs, padding = torch.randn(2, 5, 16), torch.arange(5) >= torch.tensor([[5], [3]])
    trains_alike(model, inputs, torch.optim.SGD)
    with torch.inference_mode():  # through nested tensors
        expected = model.eval()(inputs, src_key_padding_mask=padding)
        close(model.cuda()(inputs.cuda(), src_key_padding_mask=padding.cuda()), expected)


@scenario
def mixed_precision():
    model, scaler = (
        nn.Sequential(nn.Linear(8, 8), nn.LayerNorm(8), nn.Linear(8, 2)).cuda(),
        torch.GradScaler(init_scale=8),
    )
    optimizer, inputs, losses = torch.optim.SGD(model.parameters(), 0.1), torch.randn(4, 8, device="cuda"), []
    for _ in range(3):
        with torch.autocast("cuda"):
            output = model(inputs)
            loss = F.cross_entropy(output, torch.tensor([0, 1, 0, 1], device="cuda"))
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        losses.append(loss.item())
    assert output.dtype == torch.half and losses[2] < losses[0]


@scenario
def sparse_tensors():
    dense = torch.randn(4, 6).relu()
    for convert in torch.Tensor.to_sparse, torch.Tensor.to_sparse_csr:
        on_card = convert(dense.cuda())
        close((on_card + on_card).to_dense(), 2 * dense)
        close(on_card.mul_(3).cpu().to_dense(), 3 * dense)
        close(on_card.add_(convert(dense.flip(0)).cuda()).to_dense(), 3 * dense + dense.flip(0))
        agree(lambda x, convert=convert: torch.sparse.mm(convert(dense).to(x.device), x), torch.randn(6, 3))
    twins = nn.Embedding(9, 4, sparse=True), nn.Embedding(9, 4, sparse=True, device="cuda")
    twins[1].load_state_dict(twins[0].state_dict())
    for twin in twins:
        twin(torch.tensor([1, 5, 1], device=twin.weight.device)).square().sum().backward()
        torch.optim.SparseAdam(twin.parameters()).step()
    close(twins[1].weight, twins[0].weight)


@scenario
def moving_unwritten_elements():
    cache = torch.empty(8, 3, device="cuda")
    cache[torch.tensor([0, 1], device="cuda")] = 1
    cache.index_copy_(0, torch.tensor([2], device="cuda"), torch.ones(1, 3, device="cuda"))
    moved = torch.cat([cache.t().contiguous().double(), cache.t()], 1).flip(0)
    assert moved[:, :3].sum() == 9 and cache[torch.arange(3, device="cuda")].sum() == 9
    assert torch.where(torch.arange(8, device="cuda")[:, None] < 3, cache, 0).sum() == 9
    ones = torch.ones(3, 3, device="cuda")
    assert torch.addmm(torch.empty_like(ones), ones, ones, beta=0).sum() == 27


@scenario
def streams_and_events():
    side, x = torch.cuda.Stream(), torch.ones(64, device="cuda")
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        y = x * 2
    torch.cuda.current_stream().wait_stream(side)
    z = y + 1
    del y
    end.record()
    end.synchronize()
    assert z.sum() == 192 and start.elapsed_time(end) > 0
    with torch.cuda.stream(side):
        found = z.add_(1).nonzero()  # which the host waits for
    assert z.sum() == 256 and len(found) == 64


@scenario
def loader_with_workers_and_pinned_memory():
    data = torch.utils.data.TensorDataset(torch.arange(32.0).view(16, 2))
    total = torch.zeros((), device="cuda")
    for (batch,) in torch.utils.data.DataLoader(data, 4, num_workers=2, pin_memory=True):
        assert batch.is_pinned()
        total += batch.to("cuda", torch.half, non_blocking=True).sum()
    result = total.to("cpu", non_blocking=True)
    torch.cuda.synchronize()
    assert result == 496


@scenario
def threads():
    totals = []

    def work():
        with torch.cuda.stream(torch.cuda.Stream()):
            x = torch.ones(8, device="cuda", requires_grad=True)
            for _ in range(20):
                (x * x).sum().backward()
            totals.append(x.grad.sum().item())

    workers = [threading.Thread(target=work) for _ in range(3)]
    [worker.start() for worker in workers]
    [worker.join() for worker in workers]
    assert totals == [320] * 3


@scenario
def two_devices():
    agree(
        lambda x: x.to("cuda:1" if x.is_cuda else "cpu").t().sin().to(x.device, torch.double),
        torch.randn(3, 4),
    )
    lists = [torch.ones(2, device="cuda:0"), torch.ones(2, device="cuda:1")]
    assert [(x.device.index, x.tolist()) for x in torch._foreach_add(lists, 1)] == [(0, [2, 2]), (1, [2, 2])]
    assert torch.randn(2, device="cuda:1").exp().device.index == 1 and torch.cuda.current_device() == 0
    model, inputs = nn.Linear(3, 2), torch.randn(4, 3)
    parallel = nn.DataParallel(copy.deepcopy(model).cuda())
    parallel(inputs).sum().backward()
    model(inputs).sum().backward()
    close(parallel.module.weight.grad, model.weight.grad)


@scenario
def memory_is_counted():
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    x = torch.empty(1000, device="cuda")
    assert torch.cuda.memory_allocated() == torch.accelerator.memory_allocated() == before + 4096
    del x
    torch.cuda.empty_cache()
    assert (torch.cuda.memory_allocated(), torch.cuda.max_memory_allocated()) == (before, before + 4096)
    assert "Allocated memory" in torch.cuda.memory_summary()
    torch.cuda.set_per_process_memory_fraction(0.001)
    raises(torch.OutOfMemoryError, "CUDA out of memory", lambda: torch.ones(1 << 30, device="cuda"))
    torch.cuda.set_per_process_memory_fraction(1.0)
    with torch.cuda.use_mem_pool(torch.cuda.MemPool()):
        x = torch.ones(3, device="cuda")
    assert x.sum() == 3


@scenario
def graphs_replay_operators():
    x, graph = torch.zeros(8, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y, noise = (x.add_(1).clone() * 2).cumsum(0), torch.rand(4, device="cuda")
    assert x.sum() == 0
    graph.replay()
    earlier = noise.clone()
    graph.replay()
    assert y.tolist() == list(range(4, 36, 4)) and not torch.equal(earlier, noise)


@scenario
def graphs_train():
    model, inputs = nn.TransformerEncoderLayer(16, 2, 32, 0).cuda(), torch.randn(3, 2, 16, device="cuda")
    twin = copy.deepcopy(model)
    optimizers = [torch.optim.Adam(each.parameters(), eps=1e-4, capturable=True) for each in (model, twin)]

    def step(model, optimizer):
        optimizer.zero_grad()
        loss = model(inputs).sin().mean()
        loss.backward()
        optimizer.step()
        return loss.detach()

    step(model, optimizers[0])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = step(model, optimizers[0])
    graph.replay()
    graph.replay()
    close(loss, [step(twin, optimizers[1]) for _ in range(3)][-1])


@scenario
def profiler():
    x = torch.ones(4, 4, device="cuda")
    for options in {}, {"activities": [torch.profiler.ProfilerActivity.CUDA], "profile_memory": True}:
        with torch.profiler.profile(**options) as profile:
            x @ x
        assert [event.count for event in profile.key_averages() if event.key == "aten::mm"] == [1]


@scenario
def one_rank():
    distributed = torch.distributed
    distributed.init_process_group("nccl", store=distributed.HashStore(), rank=0, world_size=1)
    model = nn.Linear(3, 2)
    parallel, inputs = nn.parallel.DistributedDataParallel(copy.deepcopy(model).cuda()), torch.randn(4, 3)
    parallel(inputs.cuda()).sum().backward()
    model(inputs).sum().backward()
    distributed.all_reduce(parallel.module.weight.grad)
    distributed.barrier()
    close(parallel.module.weight.grad, model.weight.grad)
    distributed.destroy_process_group()


@scenario
def saving_and_default_device():
    with torch.device("cuda"):
        x, file = torch.ones(2, 3).t() + torch.arange(2), io.BytesIO()
    torch.save(x, file)
    file.seek(0)
    assert x.is_cuda and torch.equal(torch.load(file), x)


@scenario
def finalizers_may_wait_for_the_card():
    """Every collection finds an object whose finalizer waits, as Triton's kernels do."""

    class Garbage:
        def __init__(self):
            self.cycle = self

        def __del__(self):
            torch._C._cuda_synchronize()
            if is_running:
                Garbage()

    x, graph = torch.zeros(4, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        x += 1
    thresholds, is_running = gc.get_threshold(), True
    gc.set_threshold(1, 10**9, 10**9)
    Garbage()
    x += 1
    graph.replay()
    values = x.cpu().tolist()
    is_running = False
    gc.set_threshold(*thresholds)
    gc.collect()
    assert values == [2] * 4


@scenario
def the_programs_own_kernel_wins():
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("sinh", lambda x: x + 1, "CUDA")
        assert torch.ones(1, device="cuda").sinh().item() == 2
    assert torch.zeros(1, device="cuda").sinh().item() == 0


main()
