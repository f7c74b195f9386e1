"""Makes random cells that mix modules with state, hooks, aliases, losses, optimizers and errors.

Every tensor variable is 3 x 4 and every loss a scalar, so most cells run to their end. Random
numbers are drawn only where the manual says that Python draws them.
"""

import random

PRELUDE = """
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

class Remembers(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.last, self.calls = nn.Linear(4, 4), torch.zeros(3, 4), []
        self.register_buffer("total", torch.zeros(4))
    def forward(self, v):
        self.calls.append("call")
        self.total.add_(v.detach().mean(0))
        self.last = self.layer(v)
        return self.last.tanh()
    def penalty(self):
        return self.last.square().mean()

class TwoHeads(nn.Module):
    def __init__(self):
        super().__init__()
        self.left, self.right = nn.Linear(4, 4), nn.Linear(4, 4)
    def forward(self, v):
        return self.left(v).sin(), self.right(v).cos()

first, second, remembers, heads = nn.Linear(4, 4), nn.Linear(4, 4), Remembers(), TwoHeads()
normed = nn.Sequential(nn.Linear(4, 4, bias=False), nn.BatchNorm1d(4, eps=0.1))
hooked, features = nn.Sequential(nn.Linear(4, 4), nn.Tanh()), [torch.ones(3, 4)]
hooked[0].register_forward_hook(lambda module, given, out: features.append(out))
layers = [first, second, remembers]
w = torch.randn(4, 4, requires_grad=True)
sgd = torch.optim.SGD([w, *first.parameters(), *heads.parameters()], 0.05, 0.5, weight_decay=0.1)
adam = torch.optim.AdamW([*second.parameters(), *hooked.parameters()], 0.01, eps=0.1)
a, b, c = torch.randn(3, 4), torch.randn(3, 4), torch.randn(3, 4)
p, q = torch.zeros((), requires_grad=True), torch.zeros((), requires_grad=True)
good, bad, negative = torch.tensor([0, 3, 1]), torch.tensor([0, 7, 1]), torch.tensor([0, -2, 1])
k, i, log, store = 2, 0, [], {"h": torch.ones(3, 4)}
batches = iter(torch.randn(200, 3, 4))

def scaled(v):
    log.append("scaled")
    return v * k + a

def noisy(v):
    v = v * 0.5
    print("noisy")
    return v.cos()

def bump():
    global k
    k += 1
    log.append("bump")
    return k

def rebind():
    global b
    b = torch.randn(3, 4)
    return 0.5

def load():
    log.append("load")
    return torch.randn(3, 4)

def show(v):
    print("show", tuple(v.shape))

def judged(v, labels):
    log.append("before")
    remembers.total.mul_(0.5)
    loss = F.cross_entropy(v, labels)
    log.append("after")
    return loss

def forgiving(v, labels):
    try:
        return F.cross_entropy(v, labels)
    except IndexError:
        log.append("forgiven")
        return v.mean()

def descend(loss):
    loss.backward()
    sgd.step()

def slope(loss):
    return torch.autograd.grad(loss * 2, w, create_graph=True)[0]

def train(v):
    sgd.zero_grad()
    first(v.detach()).square().mean().backward()
    sgd.step()
"""

TENSORS = (
    *("{x}.sin()", "{x} + {y}", "{x} * k / 4", "{x}", "{x} @ w", "({x} @ w).tanh()"),
    *(
        "{x}.exp().clamp(max=3)",
        "{x}.detach()",
        "0 + {x}",
        "{x} / 1.0",
        "{x}.view(3, 4)",
        "{x}.clone()",
        "{x} * i",
    ),
    *("first({x})", "second({x}).tanh()", "second(first({x}))", "normed({x})", "hooked({x})"),
    *("remembers({x})", "remembers({x}) + remembers.last", "heads({x})[0]", "layers[i % 3]({x})"),
    *("hooked({x}) * features[-1]", "torch.stack(features).mean(0)", "store['h'] + {x}"),
    *("scaled({x})", "noisy({x} - {y})", "noisy({x}) + {y}.sin()", "{x} * k * bump() / 9"),
    *("b.sin() * rebind() + b", "load()", "first({x}) + load()", "load() * {x}.cos()"),
    *("next(batches) + {x}", "{x} + torch.randn(3, 4)", "first({x}) * torch.rand(3, 4)"),
    *("torch.rand(3, 4)", "scaled(torch.randn_like({x}))", "{x}.cos() + torch.randn_like({y})"),
    *("first({x}) + torch.ones(3, 4)", "torch.where({x} > 9, {x}, {y} * 2)"),
    *("sum([v * 0.5 for v in ({x}, {y})])", "sum(m({x}) for m in layers)"),
    *("{x}.flip(0) if k > 2 else {y}.cos()", "{x} * {y}.mean().item()", "(lambda: {x} + 1)()"),
    *("nn.Tanh()({x})", "torch.vmap(torch.sin)({x})", "{x}[good % 3]", "(d := {x}.sin()) * d"),
)
LOSSES = (
    *("{x}.square().mean()", "({e}).mean()", "({e}).square().mean()", "first({x}).sum()"),
    *("F.cross_entropy({e}, good)", "nn.MSELoss()({e}, {y})", "{l} + {m}", "{l} + {x}.mean()"),
    *("remembers({x}).sum() + remembers.penalty()", "judged({x}, good)", "({x} + w[0]).sum()"),
    *("F.cross_entropy(second({x}), torch.randint(0, 4, (3,)))", "forgiving({x}, bad)"),
)
COMPUTING = (
    *("{x} = {e}", "{x} = {e}", "{x} = {e}", "{x} = {e}", "{x} = {e}", "{x} = {y} = {e}"),
    *("{x}, {y} = {e}, {f}", "{x}, {y} = heads({z})", "{x}, {y} = [m({z}) for m in layers[:2]]"),
    *("{l} = {loss}", "{l} = {loss}", "{l} = {loss}", "{l} = {loss}", "{l}, {m} = {loss}, {loss2}"),
    *("store['h'] = {e}", "log.append(({loss}).item())", "d = {e}\ndel d"),
)
IN_PLACE = (
    *("{x} += ({e}).clone()", "{x}[1] = ({e}).mean()", "{x}.mul_(0.5)", "{x}.view(-1)[0] = 1"),
    *("{l} = {loss}\n{l} /= 2", "with torch.no_grad():\n    w -= 0.1 * w.sin()"),
    *("w.data.mul_(0.9)", "{x}.detach().add_(1)"),
)
PYTHON = (
    *("k += 1", "print(len(log), k)", "show({e})", "log.append(({e}).shape)", "features.clear()"),
    "first.register_forward_hook(lambda *given: log.append('hook'))",
    *("normed.eval()", "{x} = {x}.detach().requires_grad_()", "n = {x}.shape[0]"),
)
GRADIENTS = (
    *("{l}.backward()", "{l}.backward()", "{l}.backward()", "{l}.backward(retain_graph=True)"),
    *("{l} = {loss}\n{l}.backward()", "{l} = {loss}\n{m} = {loss2}\n{l}.backward()"),
    "{l} = {loss}\n{m} = {loss2}\n{l}.backward()\n{m}.backward()",
    "{x} = first({z}).tanh()\n{l} = second({x}).sum()\n{x}.retain_grad()\n{l}.backward()",
    "{x} = {z} @ w\n{l} = {x}.sin().sum()\n{y}, = torch.autograd.grad({l}, {x})",
    "{l} = ({x} @ w).sin().sum()\ng, = torch.autograd.grad({l}, w, create_graph=True)\n"
    "g.square().sum().backward()",
    "{l} = hooked({x}).sum()\nfeatures[-1].retain_grad()\n{l}.backward()",
    "if {x}.requires_grad:\n    {x}.register_hook(lambda g: log.append(g.sum().item()))",
    "{l} = ({x} @ w).tanh().sum()\n{m} = slope({l}).square().sum()",
    "if {x}.requires_grad:\n    {x}.retain_grad()",
    "for each in ({l}, {m}):\n    each.backward()",
    *("(({e}).mean() + p).backward()", "({l} + {m}).backward()", "descend({l})", "train({x})"),
    *("sgd.step()", "adam.step()", "sgd.zero_grad()", "adam.zero_grad()"),
)
ERRORS = (
    *("{l} = F.cross_entropy({e}, bad)", "{l} = F.cross_entropy({x}, negative)", "{x} = {y}[bad]"),
    *("{l} = judged({e}, bad)", "{x} = {y}[7] + torch.randn(4)", "{x} = ({e}) @ {y}"),
    *("{x} = {y}.sin() + missing", "{x} = {y}.cos() + torch.randn(-1)", "{x}, {y} = ({e}).sin()"),
    *("{x} = F.embedding(bad, w) + torch.rand(3, 4)", "{x} = {y} * (1 // (k - k))"),
)
KINDS = {COMPUTING: 11, IN_PLACE: 2, PYTHON: 2, GRADIENTS: 5, ERRORS: 0.7}
BLOCKS = (
    "for i in range(2):\n{0}",
    "for i in range(3):\n{0}\n    if i == 1:\n        break",
    "with torch.no_grad():\n{0}",
    "if k % 2:\n{0}\nelse:\n{1}",
    "try:\n{0}\nexcept (IndexError, RuntimeError) as error:\n    log.append(type(error))\n{1}",
    "try:\n{0}\nfinally:\n    log.append('finally')",
)


def cell_for(seed):
    rng = random.Random(seed)
    return _statements(rng, rng.randint(3, 7), depth=0) + "\npass"


def _statements(rng, count, depth):
    def block():
        lines = _statements(rng, rng.randint(1, 3), depth + 1).splitlines()
        return "\n".join(f"    {line}" for line in lines)

    return "\n".join(
        rng.choice(BLOCKS).format(block(), block())
        if rng.random() < 0.16 / 4**depth
        else _statement(rng)
        for _ in range(count)
    )


def _statement(rng):
    def variables():
        names = [*rng.sample("abc", 3), *rng.sample("pq", 2)]
        return dict(zip("xyzlm", names, strict=True))

    def tensor():
        return rng.choice(TENSORS).format(**variables())

    def loss():
        return rng.choice(LOSSES).format(e=tensor(), **variables())

    (kind,) = rng.choices(list(KINDS), list(KINDS.values()))
    parts = {"e": tensor(), "f": tensor(), "loss": loss(), "loss2": loss()}
    return rng.choice(kind).format(**parts, **variables())
