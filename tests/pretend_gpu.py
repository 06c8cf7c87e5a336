"""A stand-in for a CUDA card. Tensors compute on the CPU, but know where they would be, and may not be mixed."""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

CARD = torch.device("cuda", 0)
CROSSING = {"copy_", "_has_compatible_shallow_copy_type", "backward", "__setitem__", "__getitem__"}


def tensors_in(value):
    if isinstance(value, Tensor):
        return [value]
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return [tensor for part in parts for tensor in tensors_in(part)]


def on_card(tensor):
    return getattr(tensor.untyped_storage(), "on_card", False)


def names_card(value):
    return isinstance(value, str | torch.device) and str(value).startswith("cuda")


class PretendGpu(TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), options=None):
        options = options or {}
        name = function.__name__
        attribute = getattr(getattr(function, "__self__", None), "__name__", None)
        if name in ("_parse_to", "untyped_storage") or function is torch.device:
            return function(*arguments, **options)
        if name == "__get__" and attribute == "device" and on_card(arguments[0]):
            return CARD
        if name == "__set__":
            return function(*arguments)
        given = tensors_in([arguments, options])
        self._check(name, arguments, given)

        values = [*arguments, *options.values()]
        named = [value for value in values if isinstance(value, torch.device) or names_card(value)]
        result_on_card = name != "cpu" and (names_card(named[0]) if named else any(map(on_card, given)))
        arguments = ["cpu" if names_card(value) else value for value in arguments]
        options = {key: "cpu" if names_card(value) else value for key, value in options.items()}
        result = function(*arguments, **options)
        if name in ("to", "cpu") and result is arguments[0] and on_card(result) != result_on_card:
            result = result.clone()
        for tensor in tensors_in(result):
            if not any(tensor.untyped_storage() is other.untyped_storage() for other in given):
                tensor.untyped_storage().on_card = result_on_card
        return result

    def _check(self, name, arguments, given):
        if name in ("numpy", "__array__") and on_card(arguments[0]):
            raise TypeError("NumPy cannot read a tensor on the card.")
        if name in ("__getitem__", "__setitem__") and not on_card(arguments[0]) and any(map(on_card, given)):
            raise RuntimeError("A tensor on the CPU is indexed from the card.")
        # As in torch, a single number on the CPU goes with anything.
        if name not in CROSSING and any(map(on_card, given)) and any(t.dim() and not on_card(t) for t in given):
            raise RuntimeError(f"{name} got tensors on both the card and the CPU.")
