"""Each node's module, against the module that plain torch's forward hooks say is running."""

import collections
import functools

import pytest
import torch
from support.provenance import calls, compiled, graph_of
from torch import nn
from torch.overrides import TorchFunctionMode

import jitscope


class Wave(nn.Module):
    def forward(self, x):
        return x.sin()


wave = Wave()
teacher = nn.Sequential(nn.Linear(4, 4), Wave())


def plain_helper(x):
    return x.sin()


def closure_over(module):
    return lambda x: module(x)


class Layer(nn.Module):
    def __init__(self, helper):
        super().__init__()
        self.fc, self.helper = nn.Linear(4, 4), helper

    def forward(self, x):
        return self.helper(self.fc(x))


class Tower(nn.Module):
    def __init__(self, helper):
        super().__init__()
        self.layers = nn.ModuleList(Layer(helper()) for _ in range(2))

    def forward(self, x):
        x = wave(x)
        for layer in self.layers:
            x = layer(x)
        return x


def running_modules(model, operation, *inputs):
    """The innermost of the model's modules at each eager call of a torch function."""
    running, found = [], []

    class Watch(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function.__name__ == operation:
                found.append(running[-1])
            return function(*args, **(kwargs or {}))

    handles = []
    for name, module in model.named_modules():
        handles += [
            module.register_forward_pre_hook(lambda *_, name=name: running.append(name)),
            module.register_forward_hook(lambda *_: running.__delitem__(-1)),
        ]
    with Watch():
        model(*inputs)
    for handle in handles:
        handle.remove()
    return found


HELPERS = {
    "function": lambda: plain_helper,
    "global module": lambda: lambda x: wave(x),
    "module in a closure": lambda: closure_over(Wave()),
    "submodule": Wave,
}


@pytest.mark.parametrize("through_function", [False, True])
@pytest.mark.parametrize("helper", HELPERS)
def test_a_helpers_nodes_belong_to_the_module_that_is_running(helper, through_function):
    model, x = Tower(HELPERS[helper]), torch.ones(4)
    report = compiled((lambda x: model(x)) if through_function else model, x, backend="eager")
    modules = [node.module for node in calls(report.graphs[0], "sin")]
    assert modules == running_modules(model, "sin", x)


def test_a_decorator_on_forward_leaves_no_trace_in_the_names():
    def passing_on(function):
        return functools.wraps(function)(lambda *args, **kwargs: function(*args, **kwargs))

    class Decorated(Tower):
        forward = passing_on(Tower.forward)

    model, x = Decorated(Wave), torch.ones(4)
    (graph,) = jitscope.capture(backend="eager").explore(model, x=x).graphs
    assert [node.module for node in calls(graph, "sin")] == running_modules(model, "sin", x)
    labels = {node.label for node in graph.nodes if node.op == "placeholder"}
    assert labels == {"x", *dict(model.named_parameters())}


def test_a_second_model_keeps_its_names_inside_the_first():
    model = Layer(lambda x: teacher(x))
    graph = compiled(model, torch.ones(4), backend="eager").graphs[0]
    assert [node.module for node in calls(graph)] == ["fc", "teacher.0", "teacher.1"]


@pytest.mark.on_demand
def test_llamas_rotary_embedding_is_inside_each_layer_forward_and_backward():
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.LlamaConfig(num_hidden_layers=2, vocab_size=32, use_cache=False, **sizes)
    model, tokens = transformers.LlamaForCausalLM(config), torch.randint(32, (2, 8))
    report = compiled(lambda: model(tokens).logits, backward=True)

    negations = running_modules(model, "neg", tokens)
    assert len(set(negations)) == 2
    for stage, phase in [
        ("dynamo", "forward"),
        ("post_grad", "forward"),
        ("post_grad", "backward"),
    ]:
        graph = graph_of(report, stage, phase)
        modules = [
            node.module for node in calls(graph, "neg") if "rotate_half" in functions(report, node)
        ]
        assert collections.Counter(modules) == collections.Counter(negations)
        assert {node.module for node in calls(graph)} <= dict(model.named_modules()).keys()


def functions(report, node):
    return {at.function for at in report.sources(node)}
