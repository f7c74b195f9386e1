"""Cells that each stand for one way in which compiling could change what Python does."""

import pytest

from differential.oracle import differences

PRELUDE = """
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
a, b, x = nn.Linear(4, 4), nn.Linear(4, 4), torch.randn(4, 4)
w = torch.randn(4, 4, requires_grad=True)
good, bad, log = torch.tensor([0, 1, 2, 3]), torch.tensor([0, 1, 2, 7]), []
"""

ORDER = {
    "state that the call before has stored": """
        class Encoder(nn.Linear):
            def forward(self, v):
                self.mean = super().forward(v)
                return self.mean * 2
            @property
            def penalty(self):
                return self.mean.square().sum()
        model = Encoder(4, 4)
        y = model(x).sum() + model.penalty
    """,
    "a list that a hook fills": """
        a.register_forward_hook(lambda module, given, out: log.append(out))
        y = a(x)
        z = y.sum() + torch.stack(log).sum() + len(log)
    """,
    "a variable that a later call rebinds": """
        def rebind():
            global x
            x = torch.randn(4, 4)
            return 2
        y = x + rebind() * x
    """,
    "an iterator between two calls": """
        def logged(v):
            log.append("call")
            return v.sin()
        def numbers():
            log.append("next")
            yield 3
        source = numbers()
        y = logged(x) * next(source) + logged(x)
    """,
    "data that is drawn after a model has drawn": """
        def reseeding(v):
            torch.manual_seed(7)
            return v.sin()
        h = reseeding(x * 2)
        y = h + torch.randn(4)
    """,
    "hooks that are added after a compile": """
        net = nn.Sequential(a, nn.Tanh(), b)
        def run(v):
            return net(v)
        everywhere = nn.modules.module.register_module_forward_hook
        for add in (None, net[1].register_forward_hook, b.register_forward_pre_hook, everywhere):
            handle = add and add(lambda *given: log.append(len(given)))
            y = run(x)
            z = net(x).sum()
        handle.remove()
        y = run(x)
    """,
    "a hook on every module": """
        for add in (False, True):
            if add:
                handle = nn.modules.module.register_module_forward_hook(lambda *_: log.append(1))
            y = a(x).sum()
        handle.remove()
    """,
    "lazy modules": """
        first = nn.Sequential(nn.LazyLinear(4), nn.LazyLinear(4))
        y = first(x).sum()
        second = nn.Linear(4, 4)
    """,
    "a helper that returns a NumPy number": """
        def accuracy(v):
            return np.mean((v.argmax(1) == good).numpy())
        score = round(accuracy(x), 2)
    """,
    "a name that hides a builtin": "h = sum([x, x * 2])\nsum = h.sum()\ny = sum * 2",
    "a global that does not exist yet": """
        def early(v):
            return v + later
        h = early(x * 2)
        later = h.sin()
    """,
    "NumPy beside tensors": """
        scale, table = np.sqrt(2), np.arange(4)
        y = good * scale + good * np.sqrt(3)
        z = x[table] * 2 + torch.from_numpy(table)
    """,
    "a global declared after its use": "y = x.sin()\nglobal y\nz = y * 2",
}

ERRORS = {
    "a bad label": "h = x * 2\nloss = F.cross_entropy(h, bad)\nafter = h + 1",
    "a negative label": "h = x * 2\nloss = F.cross_entropy(h, good - 1)",
    "an error in a statement of several lines": "y = (\n    x.sin()\n    [bad]\n    .cos()\n)",
    "writes before the error happen once": """
        norm = nn.BatchNorm1d(4)
        x += 1
        h = norm(x)
        loss = F.cross_entropy(h, bad)
    """,
    "effects inside a function, after a break": """
        def judged(v, *rest, labels, **others):
            print("first")
            log.append(v.sin())
            return F.cross_entropy(v, labels)
        h = x * 2
        loss = judged(h, 1, labels=bad, more=2)
    """,
    "a function that handles the error": """
        def forgiving(v):
            try:
                return v[bad].sum()
            except IndexError:
                return v.mean()
        y = forgiving(x)
    """,
    "data that Python would not have drawn": "h = x[bad]\ny = h + torch.randn(4)",
    "data that cannot be made": "h = x + torch.randn(4)\ny = h + torch.randn(-1)",
    "a result that is never used": "y = x[bad] * 2\ny = x.sin()",
    "a division of integers by zero": "h = good * 0\ny = good // h",
    "a change that the backward objects to": "h = w.exp()\nh += 1\ny = h.sum()\ny.backward()",
}

AUTOGRAD = {
    "two losses": "p = a(x).mean()\nq = b(x).square().mean()\np.backward()\nq.backward()",
    "two losses in a tuple": "p, q = a(x).mean(), b(x).mean()\np.backward()\nq.backward()",
    "losses in a list": "ps = [m(x).sin().mean() for m in (a, b)]\nfor p in ps:\n    p.backward()",
    "two losses of one function": """
        def both(v):
            return a(v).sin().mean(), b(v).sin().mean()
        p, q = both(x)
        p.backward()
        q.backward()
    """,
    "two passes inside a function": """
        def step(v):
            p, q = a(v).sin().mean(), b(v).sin().mean()
            p.backward()
            q.backward()
        step(x)
    """,
    "a head that gets no gradient": """
        def both(v):
            return a(v).mean(), b(v).mean()
        p, q = both(x)
        p.backward()
    """,
    "an inner gradient": "h = a(x).tanh()\ny = b(h).sum()\nh.retain_grad()\ny.backward()",
    "a hook on an inner result, set by a helper": """
        def watch(v):
            v.register_hook(lambda g: log.append(g.sum()))
        h = a(x).tanh()
        y = b(h).sum()
        watch(h)
        y.backward()
    """,
    "the gradient at what a hook collected": """
        net = nn.Sequential(a, nn.Tanh(), b)
        a.register_forward_hook(lambda module, given, out: log.append(out))
        y = net(x).sum()
        (g,) = torch.autograd.grad(y, log[0])
    """,
    "a gradient penalty": """
        x.requires_grad_()
        y = a(x).tanh().sum()
        (g,) = torch.autograd.grad(y, x, create_graph=True)
        g.square().sum().backward()
    """,
    "a helper that takes derivatives": """
        from torch.autograd import grad
        def slope(u, v, keep=True):
            return grad(u.sum(), v, create_graph=keep)[0]
        x.requires_grad_()
        u = a(x).sin()
        first = slope(u, x)
        second = slope(first, x)
        (second * 2).sum().backward()
    """,
    "derivatives through a table of functions": """
        def penalty(u, v):
            return torch.autograd.grad(u.sum(), v, create_graph=True)[0].square().sum()
        table = {"penalty": penalty}
        u = a(x.requires_grad_()).tanh()
        table["penalty"](u, x).backward()
    """,
    "derivatives through a partial": """
        import functools
        slope = functools.partial(torch.autograd.grad, create_graph=True)
        u = a(x.requires_grad_()).tanh().sum()
        slope(u, x)[0].square().sum().backward()
    """,
    "a forward that takes derivatives": """
        class Field(nn.Linear):
            def forward(self, v):
                u = super().forward(v).tanh().sum()
                return u, torch.autograd.grad(u, v, create_graph=self.training)[0]
        field = Field(4, 4)
        u, force = field(x.requires_grad_())
        force.square().sum().backward()
    """,
    "a hook on a head that gets no gradient": """
        b.weight.register_post_accumulate_grad_hook(lambda p: log.append("b"))
        def both(v):
            return a(v).mean(), b(v).mean()
        p, q = both(x)
        p.backward()
    """,
    "a side result with no derivative": "h = w * 0\nroot = h.sqrt()\ny = h.sum()\ny.backward()",
    "a generator and its critic": """
        opt = torch.optim.SGD(b.parameters(), 0.1)
        for _ in range(2):
            fake = a(x).tanh()
            critic = b(fake.detach()).sin().mean() - b(x).mean()
            critic.backward()
            opt.step()
            b(fake).sin().mean().backward()
    """,
    "an input that changes before the backward": """
        y = (x + w).sin().sum()
        x.zero_()
        y.backward()
    """,
    "a helper that updates a weight before the backward": """
        def update():
            with torch.no_grad():
                for each in a.parameters():
                    each -= 1
        y = (x + a.bias).sin().sum()
        update()
        y.backward()
    """,
    "a graph that is kept on a later step": """
        for step in range(2):
            y = b(a(x).relu()).square().sum()
            y.backward(retain_graph=step == 1)
        y.backward()
    """,
    "a second pass where nothing was saved": "y = (w + 1).sum()\ny.backward()\ny.backward()",
    "forward mode": """
        from torch.autograd import forward_ad
        with forward_ad.dual_level():
            y = forward_ad.make_dual(x, w.detach()).sin() * 2
            tangent = forward_ad.unpack_dual(y).tangent
    """,
}

ALIASES = {
    "a write through data": "w.data.mul_(0.5)\ny = (x @ w).sum()\ny.backward()",
    "inputs that come to overlap": """
        def shifted(u, v):
            u.add_(1)
            return v * 2
        for other in (x.clone(), x.view(4, 4)):
            y = shifted(x, other)
    """,
    "equal results stay apart": "y = w.sin()\nz = w.sin()\ns = y + z\nwith torch.no_grad(): y += 1",
    "a view of the same shape": "y = x.sin()\nv = y.view(4, 4)\nz = v * 2\nv.unsqueeze_(0)",
    "a copy of what is then changed": "y = x / 1.0\nx[1] = w.sum()",
    "a sum that starts at zero": """
        total = loss = 0
        for v in (x, x * 2):
            total += v
            log.append(a(v).mean())
            loss += log[-1]
        loss.backward()
    """,
    "a subclass": """
        class Marked(torch.Tensor):
            pass
        marked = x.as_subclass(Marked)
        y = marked.sin() * 2
    """,
}

CELLS = ORDER | ERRORS | AUTOGRAD | ALIASES


@pytest.mark.parametrize("name", CELLS)
def test_a_cell_behaves_as_without_the_magic(notebook, name):
    found, _ = differences(notebook, CELLS[name], "--no-build", PRELUDE)
    assert not found


@pytest.mark.parametrize("flags", ["--no-build", "--backend aot_eager"])
def test_a_check_takes_a_subclass_and_repeats_none_of_its_effects(notebook, flags):
    cell = """
        class Logged(torch.Tensor):
            @classmethod
            def __torch_function__(cls, function, types, args=(), kwargs=None):
                if function is torch.sin:
                    log.append("sin")
                return super().__torch_function__(function, types, args, kwargs or {})
        logged = x.as_subclass(Logged)
        pass
        y = torch.sin(logged)
    """
    found, ran = differences(notebook, cell, f"{flags} --check", PRELUDE)
    assert not found
    assert [check.verdict for check in ran.report.checks] == ["close"]


def test_a_bad_label_in_a_parallel_kernel_is_an_exception_and_not_the_end(notebook):
    cell = """
        logits, labels = torch.randn(20_000, 8), torch.zeros(20_000, dtype=torch.long)
        for last in (7, 8):
            labels[-1] = last
            scaled = logits * last
            loss = F.cross_entropy(scaled, labels)
    """
    found, ran = differences(notebook, cell, "--option cpp.threads=2", PRELUDE)
    assert not found
    assert type(ran.error) is IndexError
    assert any("omp parallel" in line.text for each in ran.report.kernels for line in each.lines)


@pytest.mark.parametrize(
    "optimizer",
    ["SGD([w, *a.parameters()], 0.5, 0.9)", "AdamW([w, *a.parameters()], foreach=True)"],
)
def test_replays_leave_an_optimizers_tensors_alone(notebook, optimizer):
    cell = f"""
        opt = torch.optim.{optimizer}
        w.register_hook(lambda g: log.append("hook"))
        def step(v):
            a(v @ w).square().sum().backward()
            opt.step()
        step(x)
        step(x)
        pending = (w * w).sum()
    """
    found, ran = differences(notebook, cell, "--backend aot_eager --check --time", PRELUDE)
    assert not found
    assert all(check.differences and check.verdict == "close" for check in ran.report.checks)
    stepped = {frame.id for frame in ran.report.frames if frame.owner.startswith(("SGD", "Adam"))}
    (check, *_) = [check for check in ran.report.checks if check.frame in stepped]
    assert sum(each.kind == "input" for each in check.differences) >= 3
    notebook.run("pending.backward()")  # No version counter has moved.
