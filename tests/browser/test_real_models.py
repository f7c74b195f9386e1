"""Training steps of real models, built and explored in JupyterLab. They take minutes to build."""

import os

import pytest
from playwright.sync_api import expect

from browser.explorer import ExplorerView

pytestmark = pytest.mark.skipif(not os.environ.get("JITSCOPE_SLOW"), reason="set JITSCOPE_SLOW=1")

MODELS = {
    "gpt2": (
        """\
import transformers
config = transformers.GPT2Config(n_layer=2, n_embd=64, n_head=4, vocab_size=256)
config.update(dict(resid_pdrop=0, embd_pdrop=0, attn_pdrop=0, bos_token_id=0, eos_token_id=0))
model, x = transformers.GPT2LMHeadModel(config), torch.randint(256, (2, 16))
model.loss_type = "ForCausalLM\"""",
        "loss = model(input_ids=x, labels=x).loss",
    ),
    "resnet18": (
        "import torchvision\nmodel, x = torchvision.models.resnet18(), torch.randn(4, 3, 64, 64)",
        "loss = model(x).square().mean()",
    ),
}
RESULTS = "[loss.detach(), torch.cat([p.grad.flatten() for p in model.parameters()])]"


@pytest.mark.parametrize("name", MODELS)
def test_a_training_step_matches_eager_and_is_linked(lab, tmp_path, name):
    setup, forward = MODELS[name]
    step = f"{forward}\nloss.backward()"
    header = "%load_ext jitscope\nimport torch\ntorch.manual_seed(0)"
    eager = f"{header}\n{setup}\n{step}\nexpected = {RESULTS}\nmodel.zero_grad()"
    notebook = lab.create(f"{name}.ipynb", [eager, f"%%jit -o report\n{step}"])
    notebook.run(0)
    notebook.run(1)
    errors = f"max(float((a - b).norm() / b.norm()) for a, b in zip({RESULTS}, expected))"
    # ReLUs that flip on rounding put eager ResNet's own gradients 1% away from float64's.
    assert float(notebook.python(errors)) < (3e-2 if name == "resnet18" else 1e-4)
    assert notebook.python("report.built, report.gaps, report.breaks") == "(True, (), ())"
    view = ExplorerView(notebook.cell(1))
    view.root.scroll_into_view_if_needed()
    view.kernels.locator(".code-line.linked:not(.heading)").last.click()
    expect(view.expression.first).to_be_visible()
    expect(view.lit_nodes.first).to_be_visible()
    print(name, "relative error", notebook.python(errors), "picture", tmp_path / "explorer.png")
    view.root.screenshot(path=tmp_path / "explorer.png")
    notebook.close()
