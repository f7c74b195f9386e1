"""Small training steps, and what the tests and the benchmark ask of their reports."""

from dataclasses import dataclass, field

import torch
import torch._inductor.config
from torch import nn

import jitscope
from jitscope.probes.inductor.output_code import is_value_statement


def softmax(x):
    return torch.softmax(x * 0.5, dim=-1)


def attention(query, key, value):
    mixed = nn.functional.scaled_dot_product_attention(query.tanh(), key, value, is_causal=True)
    return mixed.relu()


def _gpt2():
    import transformers

    sizes = {"n_layer": 1, "n_embd": 32, "n_head": 2, "n_positions": 16, "vocab_size": 64}
    config = transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0, use_cache=False)
    model = transformers.GPT2LMHeadModel(config)
    model.loss_type = "ForCausalLM"  # Or else it logs a warning, which breaks the graph.
    return lambda tokens: model(input_ids=tokens, labels=tokens).loss


def _calling(*layers):
    model = nn.Sequential(*layers)
    return lambda x: model(x)


PROGRAMS = {
    "softmax": lambda: (softmax, torch.randn(8, 96)),
    "layer_norm": lambda: (_calling(nn.LayerNorm(48)), torch.randn(8, 48)),
    "mlp": lambda: (_calling(nn.Linear(16, 40), nn.GELU(), nn.Linear(40, 8)), torch.randn(6, 16)),
    "attention": lambda: (attention, *torch.randn(3, 2, 2, 8, 16)),
    "convolution": lambda: (
        _calling(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2)),
        torch.randn(2, 3, 10, 10),
    ),
    "gpt2": lambda: (_gpt2(), torch.randint(64, (2, 8))),
}


def soft_cap(score, batch, head, query, key):
    capped = torch.tanh(score / 30) * 30
    return capped + (key - query).float().sin()


def causal(batch, head, query, key):
    return query >= key


def _flex():
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention

    mask = create_block_mask(causal, None, None, 128, 128, device=torch.empty(0).device)
    return lambda q, k, v: flex_attention(q, k, v, score_mod=soft_cap, block_mask=mask)


def _adamw():
    weights = [torch.randn(size, requires_grad=True) for size in (24, 40)]
    for weight in weights:
        weight.grad = torch.randn_like(weight)
    return torch.optim.AdamW(weights).step


def side_by_side(first, second, third, fourth):
    return first.sin(), second.cos(), third.exp().sum(-1), fourth.tanh().amax(-1)


def product(left, right):
    return (left @ right).relu()


GPU_ONLY = {
    "library_wins": lambda: (product, *torch.randn(2, 64, 64)),
    "foreach": lambda: (_adamw(),),
    "combo": lambda: (side_by_side, *map(torch.randn, (100, 300, (30, 64), (40, 128)))),
    "mixed_order": lambda: (_calling(nn.LayerNorm(768)), torch.randn(8192, 768)),
    "flex_attention": lambda: (_flex(), *torch.randn(3, 1, 2, 128, 64)),
}
"""Programs whose kernels Inductor writes in ways that it has for a GPU alone."""
SETTINGS = {
    "library_wins": {
        "max_autotune": True,
        "test_configs.force_extern_kernel_in_multi_template": True,
    },
    "combo": {"combo_kernels": True},
}


@dataclass
class Step:
    function: object
    inputs: list
    settings: dict = field(default_factory=dict)

    def explore(self, **options):
        """The GPU's code does not depend on the CPU's backend, and the eager one is quickest."""
        options = {"backend": "eager", "target": "sm_90", **options}
        with torch._inductor.config.patch(self.settings):
            return jitscope.capture(**options).explore(self.function, *self.inputs)


def step(name):
    torch.manual_seed(0)
    function, *inputs = (PROGRAMS | GPU_ONLY)[name]()
    inputs = [x.clone().requires_grad_(x.is_floating_point()) for x in inputs]
    return Step(function, inputs, SETTINGS.get(name, {}))


def for_gpu(function, *inputs, **options):
    report = Step(function, list(inputs)).explore(**options)
    assert not report.gaps, report.gaps
    return report


def triton_kernels(report, phase=None):
    return [k for k in report.kernels if k.kind == "triton" and phase in (None, k.phase)]


def calls(report, target="sm_90"):
    return " ".join(k.name for k in report.kernels if k.kind == "extern" and k.target == target)


def statements(report):
    lines = (line for kernel in triton_kernels(report) for line in kernel.lines)
    return [line for line in lines if is_value_statement(line.text)]


def operations(report, target="sm_90"):
    """Each computing node after AOTAutograd, with the dtypes that it gives."""
    graphs = (g for g in report.graphs if (g.stage, g.target) == ("aot", target))
    nodes = (n for g in graphs if g.phase == "forward" for n in g.nodes if n.op == "call_function")
    return [(node.target, *(value.dtype for value in node.values)) for node in nodes]


def product_dtypes(report, target="sm_90"):
    return [
        dtype for name, *dtypes in operations(report, target) if "mm." in name for dtype in dtypes
    ]


def instructions(report):
    lines = (line for kernel in triton_kernels(report) for line in kernel.stages.get("sass", ()))
    return [line for line in lines if not line.text.endswith(":")]


def expressions(report, line):
    """The text of the innermost expression, or else line, of each place that `line` came from."""
    return [
        at.text[at.span.column : at.span.end_column] if at.span else at.text.strip()
        for at in report.sources(line)
    ]
