"""What torch does with two GPUs. test_simulated_gpus.py runs this on two ranks; it should pass on real ones too.

DTensor and FSDP2 are imported by their private names, which torch 2.4 has too.
"""

import copy
import io
import os
import threading

import pytest
import torch
import torch.distributed as dist
from torch import nn

RANK = int(os.environ["RANK"])
GPU = torch.device("cuda", RANK)
CPU = torch.device("cpu")
MIXED = "Expected all tensors to be on the same device"


@pytest.fixture(scope="session", autouse=True)
def process_group():
    torch.cuda.set_device(RANK)
    dist.init_process_group("nccl", device_id=GPU)
    yield
    dist.destroy_process_group()


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(4, 8), nn.LayerNorm(8), nn.Tanh(), nn.Linear(8, 2))


def batch(rank):
    return torch.arange(8.0).view(2, 4) / (rank + 2)


def on_gpu():
    return torch.ones(2, 2, device="cuda")


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.zeros(2, device=RANK),
        lambda: torch.arange(2, device=torch.device(RANK)),
        lambda: torch.tensor([1.0], device="cuda"),
        lambda: torch.as_tensor([1.0], device=GPU),
        lambda: torch.ones(2).cuda(),
        lambda: torch.ones(2).to(RANK),
        lambda: torch.ones(2).to(on_gpu()),
        lambda: torch.ones(2).type_as(on_gpu()),
        lambda: torch.ones(2).type(torch.cuda.HalfTensor),
        lambda: torch.cuda.FloatTensor([1.0]),
        lambda: torch.zeros_like(torch.ones(2), device="cuda"),
        lambda: (on_gpu() @ on_gpu()).softmax(0).half()[0],
        lambda: on_gpu().new_zeros(3),
        lambda: on_gpu().new_tensor([3]),
        lambda: on_gpu().new(3),
        lambda: on_gpu() * torch.tensor(2.0),
        lambda: on_gpu()[torch.tensor([0])],
        lambda: on_gpu().copy_(torch.ones(2, 2)),
        lambda: nn.functional.one_hot(on_gpu().long()),
        lambda: nn.Parameter(on_gpu()).data,
        lambda: copy.deepcopy(on_gpu()),
        lambda: nn.Linear(2, 2).to(RANK).weight,
        lambda: nn.Linear(2, 2, device="meta").to_empty(device="cuda").weight,
        lambda: nn.LazyLinear(2).cuda()(on_gpu()),
        lambda: nn.LSTM(2, 2).cuda()(on_gpu())[0],
        lambda: torch.vmap(torch.sin)(on_gpu()),
    ],
)
def test_a_tensor_is_on_the_gpu(make):
    tensor = make()
    assert (tensor.device, tensor.is_cuda, tensor.get_device()) == (GPU, True, RANK)


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.zeros(2),
        lambda: on_gpu().cpu(),
        lambda: on_gpu().to("cpu", torch.half),
        lambda: on_gpu().new_zeros(2, device="cpu"),
        lambda: torch.ones_like(on_gpu(), device="cpu"),
        lambda: torch.tensor([on_gpu().sum(), on_gpu().sum()]),
        lambda: torch.zeros(2, 2).copy_(on_gpu()),
        lambda: torch.ones(2).pin_memory(),
    ],
)
def test_a_tensor_is_on_the_cpu(make):
    assert make().device == CPU


def test_moving_a_tensor_copies_it():
    original = torch.zeros(2)
    moved = original.cuda().add_(1)
    assert (original.sum().item(), original.device, moved.cuda() is moved) == (0, CPU, True)


def test_the_default_device_can_be_the_gpu():
    with torch.device("cuda"):
        tensors = [torch.tensor([1]), torch.ones(1), nn.Linear(1, 1).weight]
    assert {tensor.device for tensor in tensors} == {GPU}


def test_a_tensor_shows_its_device():
    assert repr(torch.tensor([1], device="cuda")) == f"tensor([1], device='cuda:{RANK}')"
    assert on_gpu().type() == "torch.cuda.FloatTensor" and isinstance(on_gpu(), torch.cuda.FloatTensor)


@pytest.mark.parametrize("combine", [torch.add, torch.mm, lambda *tensors: torch.cat(tensors)])
def test_devices_cannot_be_mixed(combine):
    with pytest.raises(RuntimeError, match=MIXED):
        combine(on_gpu(), torch.ones(2, 2))
    with pytest.raises(RuntimeError, match=MIXED):
        combine(on_gpu(), on_gpu().cuda(1 - RANK))


def test_numpy_needs_a_tensor_on_the_cpu():
    with pytest.raises(TypeError, match="to host memory first"):
        on_gpu().numpy()


def test_a_gpu_that_does_not_exist_is_refused():
    with pytest.raises(RuntimeError, match="invalid device ordinal"):
        torch.cuda.set_device(2)


def test_each_gradient_is_on_its_tensors_device():
    leaf = torch.ones(2, requires_grad=True)
    moved = leaf.cuda()
    seen = []
    moved.register_hook(lambda gradient: seen.append((gradient.device, torch.ones(1).to("cuda").device)))
    moved.square().sum().backward()
    assert (leaf.grad.device, leaf.grad.tolist(), seen) == (CPU, [2, 2], [(GPU, GPU)])


def test_another_thread_starts_on_the_first_gpu():
    seen = []
    thread = threading.Thread(target=lambda: seen.append((torch.ones(1, device="cuda") + 1).device))
    thread.start()
    thread.join()
    assert seen == [torch.device("cuda", 0)]


def test_a_saved_tensor_keeps_its_device():
    file = io.BytesIO()
    torch.save(on_gpu(), file)
    for location, device in ((None, GPU), ("cpu", CPU)):
        loaded = torch.load(io.BytesIO(file.getvalue()), map_location=location, weights_only=True)
        assert (loaded.device, loaded.sum().item()) == (device, 4)


def test_safetensors_loads_onto_the_gpu(tmp_path):
    from safetensors.torch import load_file, save_file

    save_file({"weight": on_gpu()}, tmp_path / "model.safetensors")
    loaded = load_file(tmp_path / "model.safetensors", device=str(GPU))["weight"]
    assert (loaded.device, loaded.sum().item()) == (GPU, 4)


@pytest.mark.parametrize("workers", [0, 1])
def test_a_loader_pins_its_batches(workers):
    (rows,) = torch.utils.data.DataLoader(torch.arange(4), batch_size=4, pin_memory=True, num_workers=workers)
    assert rows.is_pinned() and not (rows + 1).is_pinned()


def test_the_gpu_has_a_random_state_of_its_own():
    torch.manual_seed(1)
    cpu_state = torch.get_rng_state()
    gpu_state = torch.cuda.get_rng_state()
    first = torch.rand(9, device="cuda")
    assert not first.equal(torch.rand(9, device="cuda")) and cpu_state.equal(torch.get_rng_state())
    torch.cuda.set_rng_state(gpu_state)
    assert first.equal(torch.rand(9, device="cuda"))


def test_a_generator_belongs_to_a_device():
    generator = torch.Generator("cuda")
    draws = [torch.randn(9, device="cuda", generator=generator.manual_seed(3)) for _ in range(2)]
    assert draws[0].equal(draws[1]) and isinstance(generator, torch.Generator)
    with pytest.raises(RuntimeError, match="Expected a 'cuda' device type for generator"):
        torch.randn(9, device="cuda", generator=torch.Generator())


def test_checkpointing_repeats_dropout():
    from torch.utils.checkpoint import checkpoint

    values = torch.ones(99, device="cuda", requires_grad=True)
    kept = checkpoint(nn.functional.dropout, values, use_reentrant=True)
    kept.sum().backward()
    assert values.grad.equal(kept)


def test_autocast_follows_cudas_rules():
    with torch.autocast("cuda"):
        product = on_gpu() @ on_gpu()
        results = [product, product.softmax(0), product.sum(), nn.functional.layer_norm(product, [2])]
        assert torch.is_autocast_enabled() and not torch.is_autocast_enabled("cpu")
    assert [result.dtype for result in results] == [torch.float16, torch.float32, torch.float32, torch.float32]


def test_a_scaler_skips_a_step_that_overflows():
    weight = nn.Parameter(on_gpu())
    optimizer = torch.optim.SGD([weight], lr=1)
    scaler = torch.amp.GradScaler("cuda", init_scale=4)
    scaler.scale(weight.sum() * float("inf")).backward()
    scaler.step(optimizer)
    scaler.update()
    assert (scaler.get_scale(), weight.sum().item()) == (2, 4)


def test_streams_and_events():
    stream = torch.cuda.Stream()
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    with torch.cuda.stream(stream):
        assert torch.cuda.current_stream() == stream
        start.record()
        end.record()
    torch.cuda.synchronize()
    assert start.elapsed_time(end) >= 0 and torch.cuda.current_stream() == torch.cuda.default_stream()


def test_nccl_refuses_a_tensor_on_the_cpu():
    assert dist.get_backend() == "nccl"
    with pytest.raises(RuntimeError, match="No backend type associated with device type cpu"):
        dist.all_reduce(torch.ones(1))


def test_nccl_counts_elements_and_averages():
    mine = torch.full((2, 2), float(RANK), device="cuda")
    gathered = torch.empty(8, device="cuda")
    dist.all_gather_into_tensor(gathered, mine)
    share = torch.empty(2, device="cuda")
    dist.reduce_scatter_tensor(share, mine, op=dist.ReduceOp.AVG)
    dist.all_reduce(mine, op=dist.ReduceOp.AVG)
    assert (gathered.tolist(), share.tolist(), mine.sum().item()) == ([0] * 4 + [1] * 4, [0.5] * 2, 2)


def test_objects_and_subgroups():
    gathered = [None, None]
    dist.all_gather_object(gathered, RANK, group=dist.new_group([0, 1]))
    dist.barrier(device_ids=[RANK])
    assert gathered == [0, 1]


def ddp(model):
    from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook

    model = nn.parallel.DistributedDataParallel(model, device_ids=[RANK], gradient_as_bucket_view=True)
    model.register_comm_hook(None, allreduce_hook)
    return model


def fsdp1(model):
    from torch.distributed.fsdp import FullyShardedDataParallel

    return FullyShardedDataParallel(model, device_id=RANK, sync_module_states=True)


def fsdp2(model):
    from torch.distributed._composable.fsdp import fully_shard

    fully_shard(model)
    return model


def train(model, rows):
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.1)
    for _ in range(3):
        model(rows).square().mean().backward()
        assert {parameter.grad.device for parameter in model.parameters()} == {rows.device}
        optimizer.step()
        optimizer.zero_grad()
    return model(batch(0).to(rows.device)).detach().cpu()


@pytest.mark.parametrize("parallelize", [ddp, fsdp1, fsdp2])
def test_two_ranks_train_as_one_process_does(parallelize):
    expected = train(network(), torch.cat([batch(0), batch(1)]))
    torch.testing.assert_close(train(parallelize(network().cuda()), batch(RANK).cuda()), expected, atol=1e-4, rtol=0)


# This comes first, since in torch 2.4 `parallelize_module` turns such numbers off for the whole process.
def test_each_shard_of_a_dtensor_gets_its_own_random_numbers():
    from torch.distributed import _tensor as tensor

    torch.manual_seed(0)
    values = tensor.empty(2, 8, device_mesh=dist.init_device_mesh("cuda", (2,)), placements=[tensor.Shard(0)])
    first = values.normal_().full_tensor()
    second = values.normal_().full_tensor()
    assert first.device == GPU
    assert len({*first.flatten().tolist(), *second.flatten().tolist()}) == 32


def test_tensor_parallelism_gives_the_same_output():
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

    model = network()[::3].cuda()
    expected = model(batch(0).cuda())
    parallelize_module(model, init_device_mesh("cuda", (2,)), {"0": ColwiseParallel(), "3": RowwiseParallel()})
    assert model[0].weight.to_local().shape == (4, 4) and model[0].weight.device == GPU
    torch.testing.assert_close(model(batch(0).cuda()) + 0, expected)


@pytest.mark.skipif(torch.__version__ < "2.5", reason="the simulation names this as a gap")
@pytest.mark.parametrize("is_masked", [False, True])
def test_attention_keeps_its_heads_sharded(is_masked):
    from torch.distributed._tensor import Shard, distribute_tensor

    torch.manual_seed(0)
    whole = torch.randn(1, 4, 8, 16).cuda().requires_grad_()
    mask = torch.randn(1, 1, 8, 8).cuda() if is_masked else None
    expected = nn.functional.scaled_dot_product_attention(whole, whole, whole, mask)
    expected.sum().backward()

    mesh = dist.init_device_mesh("cuda", (2,))
    heads = distribute_tensor(whole.detach(), mesh, [Shard(1)]).requires_grad_()
    mask = distribute_tensor(mask, mesh) if is_masked else None
    output = nn.functional.scaled_dot_product_attention(heads, heads, heads, mask)
    output.sum().backward()
    assert output.placements == (Shard(1),)
    torch.testing.assert_close(output.full_tensor(), expected)
    torch.testing.assert_close(heads.grad.full_tensor(), whole.grad)


@pytest.mark.parametrize("parallelize", [fsdp1, fsdp2])
def test_a_distributed_checkpoint_restores_the_weights(parallelize):
    import torch.distributed.checkpoint as dcp
    from torch.distributed.checkpoint.state_dict import get_model_state_dict, set_model_state_dict

    folder = f"/tmp/checkpoint-{parallelize.__name__}"
    trained = parallelize(network().cuda())
    expected = train(trained, batch(RANK).cuda())
    dcp.save(get_model_state_dict(trained), checkpoint_id=folder)
    restored = parallelize(network().cuda())
    state = get_model_state_dict(restored)
    dcp.load(state, checkpoint_id=folder)
    set_model_state_dict(restored, state)
    torch.testing.assert_close(restored(batch(0).cuda()).detach().cpu(), expected)


def test_data_parallel_uses_both_gpus():
    model = nn.DataParallel(network().cuda(0))
    output = model(batch(0))
    output.sum().backward()
    assert output.device == model.module[0].weight.grad.device == torch.device("cuda", 0)
    torch.testing.assert_close(output.cpu(), network()(batch(0)))
