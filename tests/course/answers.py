"""Other answers to the exercises, and a part of the hint that each gets. A right one has none.

They run in this order after the solution, so a variable that one leaves alone is right already.
"""

from typing import NamedTuple


class Answer(NamedTuple):
    """`code` is a cell, or the old and the new text of an edit to the solution."""

    lesson: str
    name: str
    code: str | tuple[str, str]
    hint: str | None
    on_demand: bool = False

    def add_to(self, lesson):
        is_whole = isinstance(self.code, str)
        lesson.add(self.name, self.code if is_whole else lesson.edited("solved", *self.code))
        lesson.add(f"{self.name}-check", lesson.cells["check"].source)


def to(lesson, *answers):
    """Only the first runs every time."""
    return [Answer(lesson, *each, on_demand=at > 0) for at, each in enumerate(answers)]


EAGER = "%%jit --backend eager -o mine\n"
UNBUILT = "%%jit --no-build -o mine\n"
NO_INDUCTOR = "--no-build", "--backend eager"
FACTOR = "torch.clamp(limit / norm, max=1.0)"
COUNTS = "totals / counts[:, None]"
ROOT = "power * power.sqrt()"
OUTCOME = 'frame.outcome != "compiled"'
LAST = "hidden[rows, mask.sum(dim=1) - 1]"
CLIP = "h.numpy().clip(-limit, limit, out=h.numpy())"

ANSWERS = [
    *to(
        "tour",
        ("stale", UNBUILT + "z = torch.relu(x)", "no matrix product"),
        ("unscaled", ("h * 0.5", "h"), "off by up to"),
        ("dynamo-only", NO_INDUCTOR, "needs Inductor"),
        ("scaled-last", ("torch.relu(h * 0.5)", "torch.relu(h) * 0.5"), None),
    ),
    *to(
        "tracing",
        ("nothing", "%%jit -o mine\ny = None", "Nothing was compiled"),
        ("columns", ("dim=1", "dim=0"), "off by up to"),
        ("norms", ("x / x.norm", "x.norm"), "its shape is [16, 1]"),
        ("library", EAGER + "y = torch.nn.functional.normalize(x)", None),
    ),
    *to(
        "graph_breaks",
        ("always", (FACTOR, "(limit / norm)"), "under the limit comes out differently"),
        ("python-min", (FACTOR, "min(limit / norm.item(), 1.0)"), "graph breaks"),
        (
            "zeros",
            (FACTOR, "norm.clamp(max=limit) / norm"),
            "zeros comes out differently: it holds",
        ),
        ("raises", (FACTOR, f"{FACTOR} + torch.zeros(64, 64)"), "your code raises RuntimeError"),
        ("where", (FACTOR, "torch.where(norm > limit, limit / norm, 1.0)"), None),
    ),
    *to(
        "guards",
        ("fewer", "results = results[:2]", "Keep all 6 steps"),
        ("swapped", ("0.1 if warming_up else 1.0", "1.0 if warming_up else 0.1"), "Step 1 comes"),
        ("strings", ('name.startswith("warmup")', 'name * name.startswith("w")'), ": warming_up."),
    ),
    *to(
        "passes",
        ("by-hand", UNBUILT + "y = F.scaled_dot_product_attention(q, k, v)", "compiler find it"),
        ("dynamo-only", NO_INDUCTOR, "needs Inductor"),
        ("unscaled", (" / 4.0", ""), "off by up to"),
    ),
    *to(
        "backward",
        ("no-grad", UNBUILT + "with torch.no_grad():\n    y = mlp(mlp(x))", "no backward pass"),
        ("dynamo-only", NO_INDUCTOR, "needs Inductor"),
        ("one-left", ("checkpoint(mlp, h, use_reentrant=False)", "mlp(h)"), "still holds"),
        ("half", ("h = checkpoint(mlp, x, use_reentrant=False)", ""), "Only a part"),
    ),
    *to(
        "fusion",
        ("dynamo-only", EAGER + "y = scaled(x)", "needs Inductor"),
        ("stale", UNBUILT + "z = x * scales", "has no relu"),
        ("rows", ("h * scales", "h * scales[:, None]"), "off by up to"),
    ),
    *to(
        "triton",
        ("cpu-only", UNBUILT + "y = damp(x)", "no SASS"),
        ("doubles", "y = torch.sigmoid(x * frequencies)", "it is torch.float64"),
        ("late-cast", ("x * frequencies.float()", "(x * frequencies).float()"), "double precision"),
    ),
    *to(
        "transformer",
        ("no-report", "mine = None", "-o mine"),
        ("stale", EAGER + "z = embedded + 1", "has no block"),
        ("three", ("deep.blocks", "deep.blocks[:3]"), "off by up to"),
    ),
    *to(
        "dynamic_shapes",
        ("whole-mean", (COUNTS, "totals / h.shape[0]"), "A length of 3 comes out differently"),
        ("one-call", ("in sequences", "in sequences[:1]"), "Only 1 of the 3"),
        ("fixed-sizes", (" --dynamic", ""), "Keep `--dynamic`"),
        ("listed", ("h.shape[0] + 1", "len(list(h)) + 1"), "became the constant 3"),
        ("asks", (COUNTS, f"{COUNTS} if h.shape[0] > 4 else {COUNTS} + 0"), "asks about it"),
        ("table", ("torch.arange(1, h.shape[0] + 1)", "torch.arange(1, 7)[: h.shape[0]]"), "of 50"),
        ("ones", ("torch.arange(1, h.shape[0] + 1)", "torch.ones_like(h[:, 0]).cumsum(0)"), None),
    ),
    *to(
        "wrong_numbers",
        ("no-operator", ("    clip(h, 1.0)", "    h = h.clamp(-1, 1)"), "no `course::clip`"),
        ("no-clipping", (CLIP, "pass"), "they should both clip"),
        ("unchecked", ("--check ", ""), "Keep `--check`"),
        ("dynamo-only", NO_INDUCTOR, "needs Inductor"),
    ),
    *to(
        "assembly",
        ("no-asm", ("--asm", "--no-build"), "no assembly"),
        ("dynamo-only", ("--asm", "--backend eager"), "needs Inductor"),
        ("square", (ROOT, "power * power"), "off by up to"),
        ("logarithm", (ROOT, "(1.5 * power.log()).exp()"), "The loop calls `Sleef_"),
        ("no-vectors", ("--asm", "--asm --option cpp.simdlen=1"), "scalar now"),
        ("cube", (ROOT, "(power**3).sqrt()"), None),
    ),
    *to(
        "logs",
        ("recompiled", (OUTCOME, "frame.recompile_reasons"), "`loss_of` is a false alarm"),
        ("fixed", "given_up = lambda log: {'augment', 'clip_gradients'}", "also rings"),
        ("skipped", (OUTCOME, 'frame.outcome == "skipped"'), "recompile limit"),
        ("labels", ("frame.function", "frame.label"), "has no function '0/8'"),
        ("count", "given_up = lambda log: 2", "set of names"),
        ("raises", "given_up = lambda log: log.skipped", "raises AttributeError"),
    ),
    *to(
        "export",
        ("one-side", ("pooled / peak.clamp(min=1)", "pooled"), "With large values"),
        ("fixed-sizes", (", dynamic_shapes=sizes", ""), "which sizes it accepts"),
        ("narrow", ('"length", max=64', '"length", max=16'), "a length of 64"),
        ("module", "shipped = Pool()", "Keep what `export` returns"),
        ("compiled", EAGER + "z = x + 1", "Nothing was exported"),
        ("where", ("peak.clamp(min=1)", "torch.where(peak > 1, peak, 1.0)"), None),
    ),
    *to(
        "real_model",
        ("stale", EAGER + "z = vectors + 1", "no Llama"),
        ("mean", "embed_last = embed", "its own last token"),
        ("last-column", (LAST, "hidden[:, -1]"), "before the padding"),
        ("unpadded", ("in padded", "in batches"), "That took 3 graphs"),
        ("one-batch", ("in padded", "in padded[:1]"), "Only 1 of the 3"),
    ),
]
