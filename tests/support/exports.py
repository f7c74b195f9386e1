"""Models to export, and AOTInductor without its C++ build, which takes most of a minute."""

import contextlib
from unittest import mock

import torch
from torch import nn

BATCH = torch.export.Dim("batch", max=64)


class Scaled(nn.Module):
    def forward(self, x):
        return x.sin() * 2


def gate(h):
    return h.sigmoid() * h


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(16, 16)
        self.register_buffer("calls", torch.zeros(16))

    def forward(self, x):
        self.calls.add_(1)
        with torch.no_grad():
            offset = x.cos()
        return gate(self.linear(x)) + offset.tanh()


def counting(**options):
    arguments = (torch.ones(6, 16),)
    return torch.export.export(Counting(), arguments, dynamic_shapes=({0: BATCH},), **options)


@contextlib.contextmanager
def unbuilt():
    """Yields a list of the C++ that AOTInductor would have built: its wrapper and its kernels."""
    sources = []

    def compile(graph, wrapper_code, kernel_code, *_, **__):
        sources.append((wrapper_code, kernel_code))
        return ["model.so"] if torch._inductor.config.aot_inductor.package else "model.so"

    with (
        mock.patch("torch._inductor.codecache.AotCodeCompiler.compile", compile),
        mock.patch("torch._inductor.package.package_aoti", lambda path, _: path),
    ):
        yield sources
