"""How much of a training step's compiled code reaches a source line.

python benchmarks/coverage.py [--why] [--dynamic] [MODEL ...]
"""

import argparse
import collections
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import torch

import jitscope
from jitscope.probes.inductor.output_code import is_value_statement
from jitscope.report.graphs import Graph, Node, Phase
from jitscope.report.kernels import CodeLine, Kernel

# The programs for a GPU are those of the tests.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support import gpu_programs

Step = tuple[torch.nn.Module, Callable[[Callable[..., object]], torch.Tensor]]
"""A model, and how to get a loss from it."""

Item = Node | Kernel | CodeLine
TARGETS = {"kernels": 1.0, "nodes": 0.99, "statements": 0.95}
VOCABULARY = 256


def language_model(family: str, **sizes: int) -> Step:
    import transformers

    config = transformers.AutoConfig.for_model(
        family, vocab_size=VOCABULARY, bos_token_id=0, eos_token_id=0, use_cache=False, **sizes
    )
    kind = "AutoModelForMaskedLM" if family == "bert" else "AutoModelForCausalLM"
    model = getattr(transformers, kind).from_config(config)
    tokens = torch.randint(VOCABULARY, (2, 16))
    return model, lambda run: run(input_ids=tokens, labels=tokens).loss


def vision_model(name: str) -> Step:
    import torchvision

    images = torch.randn(2, 3, 64, 64)
    return torchvision.models.get_model(name), lambda run: run(images).square().mean()


def encoder() -> Step:
    layer = torch.nn.TransformerEncoderLayer(32, 4, 64, batch_first=True)
    sequence = torch.randn(2, 8, 32)
    return torch.nn.TransformerEncoder(layer, 2), lambda run: run(sequence).square().mean()


class Recurrent(torch.nn.Module):
    """Dynamo does not trace `nn.LSTM`, so the steps are written out."""

    def __init__(self) -> None:
        super().__init__()
        self.cell = torch.nn.LSTMCell(8, 16)

    def forward(self, steps: torch.Tensor) -> torch.Tensor:
        state = None
        for step in steps:
            state = self.cell(step, state)
        return state[0].sum()


def recurrent() -> Step:
    steps = torch.randn(4, 2, 8)
    return Recurrent(), lambda run: run(steps)


TRANSFORMER = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
MODELS: dict[str, Callable[[], Step]] = {
    "gpt2": lambda: language_model("gpt2", n_embd=64, n_layer=2, n_head=4),
    "llama": lambda: language_model(
        "llama", intermediate_size=128, num_key_value_heads=2, **TRANSFORMER
    ),
    "resnet18": lambda: vision_model("resnet18"),
    "bert": lambda: language_model("bert", intermediate_size=128, **TRANSFORMER),
    "mobilenet": lambda: vision_model("mobilenet_v3_small"),
    "encoder": encoder,
    "lstm": recurrent,
}
NAMES = (*MODELS, *gpu_programs.GPU_ONLY)
"""The later ones are generated for `sm_90`."""


def capture_step(name: str, *, dynamic: bool = False) -> jitscope.Report:
    if name in gpu_programs.GPU_ONLY:
        report: jitscope.Report = gpu_programs.step(name).explore(dynamic=dynamic)
        return report
    torch.manual_seed(0)
    model, loss_of = MODELS[name]()
    with jitscope.capture(build=False) as run:
        loss_of(torch.compile(model.train(), dynamic=dynamic)).backward()
    return run.report


def call_nodes(graph: Graph) -> Iterator[Node]:
    yield from (node for node in graph.nodes if node.op.startswith("call_"))
    for subgraph in graph.subgraphs:
        yield from call_nodes(subgraph)


def items(report: jitscope.Report, phase: Phase) -> dict[str, Sequence[Item]]:
    graphs = [g for g in report.graphs if g.stage == "post_grad" and g.phase == phase]
    kernels = [kernel for kernel in report.kernels if kernel.phase == phase]
    generated = (line for kernel in kernels if kernel.kind != "extern" for line in kernel.lines)
    return {
        "kernels": kernels,
        "nodes": [node for graph in graphs for node in call_nodes(graph)],
        "statements": [line for line in generated if is_value_statement(line.text)],
    }


def lines_reached(report: jitscope.Report, item: Item) -> int:
    nodes = [item] if isinstance(item, Node) else [report.node(node) for node in item.nodes]
    innermost = (report.stack(stack)[-1] for node in nodes for stack in node.stacks)
    return len({(at.file, at.line) for at in innermost})


def print_phase(name: str, report: jitscope.Report, phase: Phase, *, why: bool) -> bool:
    """Prints one row, and says whether it meets the targets."""
    met, cells, unlinked = True, [], collections.Counter[str]()
    found = items(report, phase)
    for kind, group in found.items():
        missing = [item for item in group if not report.sources(item)]
        linked = len(group) - len(missing)
        met &= linked >= TARGETS[kind] * len(group)
        cells.append(f"{linked}/{len(group)}".rjust(12))
        unlinked.update(
            f"{item.text.strip() if isinstance(item, CodeLine) else item.name:.70}: "
            f"{getattr(item, 'unlinked', '')}"
            for item in missing
        )
    exact = sum(lines_reached(report, line) == 1 for line in found["statements"])
    print(f"{name:15}{phase:9}{''.join(cells)}{exact / max(len(found['statements']), 1):12.1%}")
    for text, count in unlinked.most_common(10 if why else 0):
        print(f"    {count} x {text}")
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(NAMES))
    parser.add_argument("--why", action="store_true", help="list what reaches no source line")
    parser.add_argument("--dynamic", action="store_true", help="compile with dynamic shapes")
    options = parser.parse_args()
    if unknown := set(options.models) - set(NAMES):
        parser.error(f"no model named {', '.join(sorted(unknown))}. Choose from {', '.join(NAMES)}")
    print(f"torch {torch.__version__}")
    print(f"{'':24}{''.join(kind.rjust(12) for kind in (*TARGETS, 'one line'))}")
    met = True
    for name in options.models or NAMES:
        report = capture_step(name, dynamic=options.dynamic)
        for gap in report.gaps:
            print(f"{name}: gap in {gap}")
        for phase in ("forward", "backward"):
            if not any(graph.phase == phase for graph in report.graphs):
                continue
            met &= print_phase(name, report, phase, why=options.why) and not report.gaps
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
