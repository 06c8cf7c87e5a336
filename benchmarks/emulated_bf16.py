"""Any eventcap command as a processor with native bf16 would compute it, at about fp32's speed.

python benchmarks/emulated_bf16.py train --annotations train.json --cache cache --run run

Such hardware multiplies bf16 values, adds up in fp32 and rounds the result. So does this, and `--precision auto` then
chooses as it would there. It says nothing of speed.
"""

import torch

from eventcap import hardware
from eventcap.cli import main

PRODUCTS = ("mm", "addmm", "bmm", "baddbmm")
CONVOLUTIONS = ("convolution",)
ATTENTION = ("_scaled_dot_product_flash_attention_for_cpu", "_scaled_dot_product_flash_attention_for_cpu_backward")


def is_bf16(value):
    return isinstance(value, torch.Tensor) and value.dtype == torch.bfloat16


def widened(value):
    return value.float() if is_bf16(value) else value


def through_fp32(name):
    plain = torch.library.get_kernel(f"aten::{name}", "CPU")

    def kernel(keys, *arguments, **options):
        if not any(map(is_bf16, arguments)):
            return plain.call_boxed(keys, *arguments, **options)
        exact = plain.call_boxed(keys, *map(widened, arguments), **{k: widened(v) for k, v in options.items()})
        if name == ATTENTION[0]:  # its second result is in fp32 on any hardware
            return exact[0].bfloat16(), exact[1]
        return exact.bfloat16() if isinstance(exact, torch.Tensor) else tuple(part.bfloat16() for part in exact)

    return kernel


def emulate():
    """For every thread of this process, for as long as the result is kept."""
    library = torch.library.Library("aten", "IMPL")
    for name in (*PRODUCTS, *CONVOLUTIONS, *ATTENTION):
        library.impl(name, through_fp32(name), "CPU", with_keyset=True, allow_override=True)
    hardware.has_native_bf16 = lambda device: True
    return library


if __name__ == "__main__":
    emulation = emulate()
    main()
