"""A job whose log the tests read. Each function gives the log something else to hold."""

import contextlib

import torch


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = torch.nn.Linear(8, 8)
        self.out = torch.nn.Linear(8, 4)

    def forward(self, x):
        hidden = self.fc(x)
        hidden = hidden.sin()
        return self.out(hidden)


def helper(x):
    y = x.cos()
    print("in helper")
    return y + 1


def branching(x, scale):
    h = helper(x * scale)
    if h.sum() > 0:
        h = h.tanh()
    if x.shape[0] > 2:
        h = h * 2
    return h


def looping(x):
    for _ in range(2):
        x = x + 1
        print("again")
    return x


def labelled(x, label):
    return x + len(label)


def converted(x):
    return x.exp()


def operators(x, y):
    z = -x[1:] @ y.T
    z[0] = 1
    z += 2
    return torch.cond(z.sum() > 0, lambda v: v.sin(), lambda v: v.cos(), (z,))


def pinned(x):
    return x + 1 if x.shape[0] == 4 else x


def whole(x):
    return x if x.sum() > 0 else -x


def mismatched(x):
    return x @ torch.ones(5)


def traced(function, **options):
    return torch.compile(function, backend="eager", **options)


def main():
    torch.manual_seed(0)
    torch._dynamo.config.recompile_limit = 3
    torch.compile(Net())(torch.ones(4, 8, requires_grad=True)).sum().backward()
    traced(branching)(torch.ones(4), 2)
    traced(branching)(torch.ones(6), 3)
    traced(looping)(torch.ones(3))
    for label in ("secret-a", "secret-b", "secret-c", "secret-d"):
        traced(labelled)(torch.ones(2), label)
    for x in (torch.ones(2, 3), torch.ones(2, 3).double(), torch.ones(3, 2).T):
        traced(converted)(x)
    traced(operators)(torch.ones(3, 2), torch.ones(4, 2))
    traced(pinned, dynamic=True)(torch.ones(4, 3))
    with contextlib.suppress(Exception):
        traced(whole, fullgraph=True)(torch.ones(2))
    with contextlib.suppress(Exception):
        traced(mismatched)(torch.ones(2))


if __name__ == "__main__":
    main()
