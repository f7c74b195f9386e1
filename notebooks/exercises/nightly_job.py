"""A training job that knows nothing of jitscope. Notebook 13 runs it for the sake of its log."""

import torch
from torch import Tensor, nn

# A real job would use Inductor. This backend stops after Dynamo, so the job is quick.
compiled = torch.compile(backend="eager")


class Warmup:
    def __init__(self) -> None:
        self.step = 0


warmup, model = Warmup(), nn.Linear(16, 1)


@compiled
def augment(batch: Tensor) -> Tensor:
    return batch.flip(-1) * min(1.0, warmup.step / 100)


@compiled
def loss_of(batch: Tensor) -> Tensor:
    return model(batch).square().mean()


@compiled
def clip_gradients() -> None:
    for parameter in model.parameters():
        if parameter.grad.norm() > 1:
            parameter.grad /= parameter.grad.norm()


@compiled
def update() -> None:
    for parameter in model.parameters():
        parameter -= 0.01 * parameter.grad


for step in range(12):
    warmup.step = step
    loss_of(augment(torch.randn(32 if step < 11 else 20, 16))).backward()
    with torch.no_grad():
        clip_gradients()
        update()
    model.zero_grad()
print("Finished 12 steps.")
