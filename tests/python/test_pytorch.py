"""PyTorch's tensors as arguments, and resident tensors as PyTorch's."""

import chipd
import pytest
import torch
from helpers import ADD, floats, run_script, same


def test_any_layout_and_type_goes_both_ways(add):
    x = torch.arange(6.0).reshape(2, 3)
    result = torch.zeros(2, 3, dtype=torch.bfloat16).T
    add(
        x.clone().requires_grad_().T,
        chipd.in_(x.T.bfloat16(), "f32"),
        chipd.out(result, torch.float32),
    )
    assert torch.equal(result.float(), 2 * x.T)
    assert chipd.tensor(x.to(torch.float8_e4m3fn)).dtype.name == "f8e4m3"
    with torch.inference_mode():
        made = torch.zeros(2, 3)
    assert torch.equal(add(x, x, chipd.out(made)), 2 * x)


def test_a_flag_for_conjugation_or_negation_is_applied_and_not_written_through():
    conjugate = torch.tensor([1 + 2j]).conj()
    assert chipd.tensor(conjugate).tolist() == [1 - 2j]
    same(chipd.tensor(conjugate.imag).numpy(), floats(-2))
    for fixed in conjugate, conjugate.imag, torch.zeros(1, requires_grad=True):
        with pytest.raises(chipd.ArgumentError, match="read-only"):
            chipd.fill(fixed, 1)


UNREADABLE = {
    "sparse": lambda x: x.to_sparse(),
    "quantized": lambda x: torch.quantize_per_tensor(x, 0.5, 0, torch.qint8),
    "meta": lambda x: x.to("meta"),
    "nested": lambda x: torch.nested.nested_tensor([x, x[:1]]),
    "MaskedTensor": lambda x: torch.masked.masked_tensor(x, x > 1),
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", UNREADABLE)
def test_a_tensor_whose_memory_is_not_its_values_is_refused(worker, add, name):
    given = UNREADABLE[name](torch.tensor([1.0, 2.0]))
    for use in lambda: worker.upload(given), lambda: add(given, [1, 2], chipd.out()):
        with pytest.raises(chipd.ArgumentError, match=name):
            use()


def in_a_group(add, target):
    with chipd.Group([add.worker]) as group:
        group.kernel(ADD)([[[1, 1], [1, 1], chipd.out(target)]])


WRITES = {
    "out": lambda add, t: add([1, 1], [1, 1], chipd.out(t)),
    "inout with a cast": lambda add, t: add([1, 1], [1, 1], chipd.inout(t, "f32")),
    "declared": lambda add, t: add.worker.kernel(ADD, signature="out c: f32")([1, 1], [1, 1], t),
    "future": lambda add, t: add.submit([1, 1], [1, 1], chipd.out(t)).result(),
    "group": in_a_group,
    "copy": lambda add, t: chipd.copy(t, add.worker.upload([2, 2])),
    "submit_copy": lambda add, t: add.worker.submit_copy(t, add.worker.upload([2, 2])).result(),
    "fill": lambda add, t: chipd.fill(t[:], 2),
    "assignment": lambda add, t: chipd.tensor(t).__setitem__(..., 2),
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
@pytest.mark.parametrize("wrap", [lambda t: t, chipd.tensor], ids=["itself", "an earlier view"])
def test_autograd_learns_of_every_write(add, write, wrap):
    weights, saved = torch.ones(2, requires_grad=True), torch.tensor([3.0, 4.0])
    target = wrap(saved)
    loss = (weights * saved).sum()
    write(add, target)
    assert saved.tolist() == [2, 2]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_reading_and_a_refused_call_leave_autograd_alone(worker, add):
    weights, saved = torch.ones(2, requires_grad=True), torch.tensor([3.0, 4.0])
    loss = (weights * saved).sum()
    add(saved, chipd.in_(saved), chipd.out())
    worker.upload(saved)
    for way in add, add.submit:
        with pytest.raises(chipd.ArgumentError):
            way(saved, saved.double(), chipd.out(saved))
    loss.backward()
    assert weights.grad.tolist() == [3, 4]


@pytest.mark.parametrize(
    "dtype", [torch.float32, torch.int64, torch.bool, torch.bfloat16, torch.float8_e5m2], ids=str
)
def test_a_resident_tensor_becomes_pytorchs(worker, dtype):
    wanted = torch.arange(6).reshape(2, 3).to(dtype)
    resident = worker.upload(wanted)
    for convert in torch.as_tensor, torch.tensor, torch.from_dlpack:
        got = convert(resident.T)
        assert (got.dtype, got.tolist()) == (dtype, wanted.T.tolist())
    assert (resident == wanted).all()


MOVES = {
    "resize_": lambda t: t.resize_(1 << 20),
    "an emptied storage": lambda t: t.untyped_storage().resize_(0),
    "share_memory_": lambda t: t.share_memory_(),
}


@pytest.mark.parametrize("move", MOVES.values(), ids=MOVES)
def test_a_view_is_refused_once_pytorch_has_moved_the_memory(worker, add, move):
    source = torch.tensor([1.0, 2.0, 3.0])
    view = chipd.tensor(source)[1:]
    assert view.tolist() == [2, 3]
    move(source)
    for use in [
        view.numpy,
        view[::-1].numpy,
        lambda: chipd.fill(view, 0),
        lambda: add(view, view, chipd.out(floats(0, 0))),
        lambda: add.submit([1, 1], [1, 1], chipd.out(view)),
        lambda: worker.submit_copy(worker.zeros(2), view),
    ]:
        with pytest.raises(chipd.ArgumentError, match="PyTorch has moved"):
            use()


@pytest.mark.parametrize(
    "change",
    [lambda t: t.resize_(1), lambda t: t.set_(torch.zeros(9))],
    ids=["shrinking", "another storage"],
)
def test_a_view_keeps_the_memory_that_its_tensor_no_longer_uses(change):
    source = torch.ones(1 << 24)  # It is so large that freeing it would unmap it.
    view = chipd.tensor(source)
    change(source)
    assert view[-2:].tolist() == [1, 1]


def test_a_forked_data_loader_is_told_to_spawn(daemons):
    printed = run_script(
        """
        import chipd, sys, torch.utils.data

        def connect(batch):
            chipd.connect(sys.argv[1]).close()

        connect(None)
        try:
            list(torch.utils.data.DataLoader([0], num_workers=1, collate_fn=connect,
                                             multiprocessing_context="fork"))
        except chipd.UnsupportedError as error:
            print(error)
        """,
        daemons[0].path,
    )
    assert 'multiprocessing_context="spawn"' in printed
