"""Two stand-ins for a GPU, so that host/device mix-ups are caught on any machine.

`fake_device` is torch's own FakeTensorMode: its rules are torch's, but it computes nothing.
`StandInGpu` computes on the CPU while it passes for cuda:0, and lists every copy and host sync.
"""

from contextlib import ExitStack, contextmanager, nullcontext
from unittest import mock

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.multiprocessing.reductions import StorageWeakRef
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from unilab.base.tensors import constant

GPU, LAZY = torch.device("cuda:0"), torch.device("lazy:0")
SYNCS = {"item", "tolist", "nonzero", "__bool__", "__float__", "__int__", "__index__"}
PLACES = {}  # by storage, whose own attributes an older torch loses in a garbage collection


class MixUp(RuntimeError):
    pass


class Generator(torch.Generator):
    """A CPU generator that says that it is on the device that was asked for."""

    def __new__(cls, device="cpu"):
        generator = super().__new__(cls)
        generator.claimed = torch.device(device)
        return generator

    @property
    def device(self):
        return self.claimed


def move_module(module, device):
    """`Module.to` swaps parameters in place, which fake tensors do not allow."""
    for part in module.modules():
        for name, parameter in list(part.named_parameters(recurse=False)):
            setattr(part, name, torch.nn.Parameter(parameter.detach().to(device)))
        for name, buffer in list(part.named_buffers(recurse=False)):
            setattr(part, name, buffer.to(device))
    return module


@contextmanager
def fake_device():
    with (
        mock.patch("torch.Generator", Generator),
        mock.patch("torch.nn.Module.to", move_module),
        FakeTensorMode(allow_non_fake_inputs=True),
    ):
        try:
            yield LAZY
        finally:
            constant.cache_clear()


def place_of(tensor):
    return PLACES.get(StorageWeakRef(tensor.untyped_storage()), "host")


def put(result, place):
    for leaf in tree_leaves(result):
        if isinstance(leaf, Tensor):
            PLACES[StorageWeakRef(leaf.untyped_storage())] = place
    return result


class Launches(TorchDispatchMode):
    """Counts the operations that compute something, each of which is a kernel on a GPU."""

    count = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.count += not (func.is_view or "empty" in func.name())
        return func(*args, **(kwargs or {}))


class StandInGpu(TorchFunctionMode):
    """`traffic` gains "gpu>pinned" and the like for each copy, and "sync" for each host read."""

    def __init__(self):
        super().__init__()
        self.traffic = []

    @contextmanager
    def installed(self):
        cuda = {
            "device_count": lambda: 1,
            "set_device": lambda device: None,
            "mem_get_info": lambda device: (2**33, 2**33),
            "Stream": lambda device: object(),
            "stream": lambda stream: nullcontext(),
            "current_stream": lambda device: mock.Mock(),
        }
        with ExitStack() as stack:
            stack.callback(constant.cache_clear)
            stack.callback(PLACES.clear)
            stack.enter_context(mock.patch.multiple(torch.cuda, **cuda))
            stack.enter_context(mock.patch("torch.Generator", Generator))
            yield stack.enter_context(self)

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), func.__name__
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        on_gpu = any(place_of(tensor) == "gpu" for tensor in tensors)
        if name == "__get__":
            answers = {"device": GPU, "is_cuda": True, "is_cpu": False}
            if on_gpu and func.__self__.__name__ in answers:
                return answers[func.__self__.__name__]
        if name in ("__get__", "__set__", "_has_compatible_shallow_copy_type", "_parse_to"):
            return func(*args, **kwargs)
        if name in ("to", "cpu"):
            return self.move(args[0], args[1:] if name == "to" else ("cpu",), kwargs)
        if name == "copy_":
            self.count(place_of(args[1]), place_of(args[0]))
            return func(*args, **kwargs)

        place = "pinned" if kwargs.pop("pin_memory", False) else None
        if on_gpu or torch.device(kwargs.get("device") or "cpu").type == "cuda":
            place = "gpu"
            if "device" in kwargs:
                kwargs["device"] = "cpu"
            self.check(name, args, tensors)
        if (rng := kwargs.get("generator")) and (rng.device.type == "cuda") != (place == "gpu"):
            raise MixUp(f"{name} got a generator on {rng.device}")
        result = func(*args, **kwargs)
        return put(result, place) if place else result

    def check(self, name, args, tensors):
        written = args[:1] if name.endswith("_") and name[-2] != "_" else ()
        for tensor in tensors:
            is_scalar = tensor.ndim == 0 and not any(tensor is target for target in written)
            if place_of(tensor) != "gpu" and not is_scalar:
                raise MixUp(f"{name} got tensors on both the host and the GPU")
        if name in ("numpy", "__array__"):
            raise MixUp("a tensor on the GPU cannot become a NumPy array")
        masked = name == "__getitem__" and any(t.dtype == torch.bool for t in tensors[1:])
        if name in SYNCS or masked:
            self.traffic.append("sync")
        elif name in ("tensor", "as_tensor"):
            self.count("host", "gpu")

    def move(self, tensor, args, kwargs):
        copy = kwargs.pop("copy", False)
        device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
        was = "gpu" if place_of(tensor) == "gpu" else "host"
        place = was if device is None else "gpu" if device.type == "cuda" else "host"
        self.count(was, place)
        moved = tensor.to(dtype=dtype or tensor.dtype, copy=copy or place != was)
        return moved if moved is tensor else put(moved, place)

    def count(self, source, target):
        if (source == "gpu") != (target == "gpu"):
            self.traffic.append(f"{source}>{target}")
