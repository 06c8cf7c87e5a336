import math

import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional
from torch.testing import assert_close

from eventcap.model.packing import Layout, TemporalConvolution
from eventcap.model.query.pyramid import Pyramid, VideoNorm

CPU = torch.device("cpu")
lengths = st.lists(st.integers(1, 40), min_size=1, max_size=4).map(tuple)


def test_1024_rows_become_1920():
    assert Pyramid(8, 32, levels=4)(torch.randn(1024, 8), Layout((1024,), CPU)).shape == (1920, 32)


@given(lengths)
def test_rows_follow_equation_1(lengths):
    rows = Pyramid(4, 32, levels=4)(torch.randn(sum(lengths), 4), Layout(lengths, CPU))
    assert len(rows) == sum(math.ceil(length / 2**level) for length in lengths for level in range(4))


@given(lengths, st.booleans())
def test_the_packed_convolution_is_conv1d_on_each_video(lengths, halve):
    torch.manual_seed(0)
    layer, rows = TemporalConvolution(3, 5, halve=halve), torch.randn(sum(lengths), 3)
    kernel = layer.weight.view(5, 3, 3).transpose(1, 2)
    each = [functional.conv1d(video.T, kernel, layer.bias, 1 + halve, padding=1).T for video in rows.split(lengths)]
    assert_close(layer(rows, Layout(lengths, CPU)), torch.cat(each))


@given(lengths)
def test_the_norm_is_group_norm_on_each_video(lengths):
    torch.manual_seed(0)
    rows = torch.randn(sum(lengths), 256, requires_grad=True)
    ours = VideoNorm(256)(rows, Layout(lengths, CPU))
    theirs = torch.cat([functional.group_norm(video.T.contiguous()[None], 32)[0].T for video in rows.split(lengths)])
    direction = torch.randn_like(ours)
    assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    assert_close(*(torch.autograd.grad(out, rows, direction) for out in (ours, theirs)), atol=1e-3, rtol=1e-3)
