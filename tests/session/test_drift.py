"""When torch stops calling a hooked function, the report says so instead of growing thinner."""

import contextlib
import functools
import re
from pathlib import Path
from unittest import mock

import msgspec
import pytest
import torch
from support import changed_torch as changes
from support import trials
from support.sampling import sampled

import jitscope
from jitscope.hooks.patching import Hooks
from jitscope.session.lifecycle import Session
from jitscope.session.postconditions import DriftError
from jitscope.session.probe_list import PROBES

ONLY_WITNESSES = (
    "KernelInterface.__getitem__",
    "LazyModuleMixin._infer_parameters",
    "OptimizedModule._initialize",
)
"""They add nothing to a report. They show that another hook is due."""

BEYOND_THE_TRIALS = re.compile(
    r"AsyncCompile\.triton$|\.wrapper\.\w+Line\.codegen$|\.FSDPParamGroup\."
    r"|\.ComboKernel\.|\._replace_node$|\.partial_accumulate$|_mix_order_reduction$"
    r"|\.PointwiseSubgraphLowering\.|\.modification$"
)
"""A Triton build needs a GPU, as do combo kernels, templates, mixed-order reductions and many
kinds of wrapper line, which one loop hooks. FSDP needs two processes."""

ADVICE = "Put a hook under `hooks.due_when`, and add a trial for one that is never called."

_VARYING_FIELDS = {"seconds", "start", "overhead", "timeline"}
_VARYING_TEXT = re.compile(r"__compiled_fn_\w+|\d+")


def run(trial, silenced=lambda part, name: False):
    """The trial's report and hooks. Those that are `silenced` are set up, but never called."""
    sessions, start, install = [], Session.start, Hooks._install

    def started(session):
        sessions.append((session, session.hooks()))
        start(session)

    def installed(hooks, hook, patched):
        part = next((part for part, own in sessions[-1][1].items() if hook in own), None)
        if not silenced(part, hook.name):
            install(hooks, hook, patched)

    torch.compiler.reset()
    with (
        mock.patch.object(Session, "start", started),
        mock.patch.object(Hooks, "_install", installed),
        mock.patch.dict("os.environ", JITSCOPE_STRICT="0"),
        contextlib.suppress(Exception),  # Without an override, the code may fail as in plain torch.
    ):
        trial()
    if not sessions:
        return None, []
    return jitscope.last(), [(part, hook) for part, own in sessions[-1][1].items() for hook in own]


@functools.cache
def healthy(trial):
    trial()  # Torch does some things only once, and a strict capture raises any false alarm.
    return run(trial)


@functools.cache
def trials_by_hook():
    """For each part and name of a hook, the trials in which torch calls it."""
    found = {}
    for trial in trials.TRIALS:
        for part, hook in healthy(trial)[1]:
            found.setdefault((part, hook.name), {}).update({trial: None} if hook.was_called else {})
    return found


def substance(report):
    """All that a report says, without times, ids and other numbers that change between runs."""

    def steady(value):
        if isinstance(value, dict):
            return {key: steady(each) for key, each in value.items() if key not in _VARYING_FIELDS}
        if isinstance(value, list | tuple):
            return [steady(each) for each in value]
        return _VARYING_TEXT.sub("0", str(value))

    return steady(msgspec.to_builtins(report))


def verdict(part, name):
    """A trial that does without the hook is no proof, so the later ones are tried as well."""
    for trial in trials_by_hook()[part, name]:
        report, _ = run(trial, lambda *hook: hook == (part, name))
        if part in {gap.part for gap in report.gaps}:
            return "gap"
        if substance(report) != substance(healthy(trial)[0]):
            return f"silently different in {trial.__name__}"
    return "unneeded" if trials_by_hook()[part, name] else "never called"


@pytest.mark.parametrize("probe", sampled(PROBES, every=3), ids=lambda probe: probe.__name__)
def test_each_hook_that_is_never_called_leaves_a_gap_in_its_own_part(probe):
    names = [name for part, name in trials_by_hook() if part == probe.part]
    expected = dict.fromkeys(names, "gap")
    for name in names:
        if name.endswith(ONLY_WITNESSES):
            expected[name] = "unneeded"
        elif BEYOND_THE_TRIALS.search(name) and not trials_by_hook()[probe.part, name]:
            expected[name] = "never called"
    assert {name: verdict(probe.part, name) for name in names} == expected, ADVICE


def test_a_hook_that_no_trial_reaches_is_still_due_at_a_milestone():
    hooks = [hook for _, hook in healthy(trials.inference)[1] if not hook.was_called]
    assert all(hook.due for hook in hooks if BEYOND_THE_TRIALS.search(hook.name))


def test_a_function_that_several_probes_share_leaves_a_gap_when_it_is_never_called():
    parts = {}
    for (part, name), reached in trials_by_hook().items():
        if reached:
            parts.setdefault(name, {})[part] = next(iter(reached))
    shared = {name: users for name, users in parts.items() if len(users) > 1}
    assert "torch._dynamo.convert_frame._compile" in shared
    for name, users in shared.items():
        reached = {trial: None for part in users for trial in trials_by_hook()[part, name]}
        reports = (run(trial, lambda _, each, name=name: each == name)[0] for trial in reached)
        assert any(name in gap.reason for report in reports for gap in report.gaps), name


@pytest.mark.parametrize(
    ("change", "trial", "part"),
    [
        (changes.no_guards, trials.frames, "guards"),
        (changes.other_guard_comments, trials.frames, "guards"),
        (changes.other_break_labels, trials.frames, "graph breaks"),
        (changes.no_break_stack, trials.frames, "graph breaks"),
        (changes.other_break_log, trials.rest_in_python, "graph breaks"),
        (changes.own_calls_when_inlining, trials.frames, "inlining decisions"),
        (changes.renamed_saved_values, trials.training, "graphs"),
        (changes.no_gradient_numbers, trials.training, "source links of graph nodes"),
        (changes.cached_pass_functions, trials.inference, "graphs"),
        (changes.own_observer_after_grad, trials.inference, "graph passes"),
        (changes.other_kernel_text, trials.inference, "generated kernels"),
        (changes.lines_copied_as_plain_text, trials.inference, "source links of kernel statements"),
        (
            changes.own_vector_buffers,
            trials.inference,
            "source links of kernel statements",
        ),
        (changes.renamed_event, trials.inference, "compile times"),
    ],
    ids=lambda each: getattr(each, "__name__", ""),
)
def test_a_change_in_torch_that_raises_nothing_is_a_gap(monkeypatch, change, trial, part):
    healthy(trial)
    change(monkeypatch)
    report, _ = run(trial)
    (gap,) = [gap for gap in report.gaps if gap.part == part]
    assert torch.__version__ in gap.reason
    assert any(gap.reason in finding.text for finding in report.findings)
    with pytest.raises(DriftError):
        trial()


def test_an_argument_that_a_hook_does_not_know_costs_its_part_and_not_the_compile(monkeypatch):
    monkeypatch.setenv("JITSCOPE_STRICT", "0")
    changes.one_more_argument(monkeypatch)
    run = jitscope.capture(build=False)
    (gap,) = run.explore(lambda x: x.sum(), torch.ones(64)).gaps
    assert (run.result, gap.part) == (64, "source links of kernel statements")
    assert "aligned" in gap.reason


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "lite"},
        {"options": {"disabled_passes": "constant_fold_uniform_value", "pattern_matcher": False}},
        {"options": {"cpp_wrapper": True, "fallback_random": True}},
        {"backend": "aot_eager", "dynamic": True},
    ],
    ids=("lite", "passes", "wrapper", "backend"),
)
def test_a_step_that_the_user_turned_off_is_no_gap(options):
    x = torch.ones(3, requires_grad=True)
    report = jitscope.capture(build=False, **options).explore(trials.helper, x)
    assert report.graphs and not report.gaps


def test_a_nested_capture_takes_no_call_from_the_outer_one():
    with jitscope.capture(build=False) as outer:
        inner = jitscope.capture(build=False).explore(trials.helper, torch.ones(3))
    assert outer.report.kernels and inner.kernels
    assert outer.report.gaps == inner.gaps == ()


def test_only_overrides_replace_what_torch_does():
    package = Path(jitscope.__file__).parent
    sources = {path: path.read_text(encoding="utf-8") for path in package.rglob("*.py")}
    replacing = [path for path, text in sources.items() if "hooks.replace(" in text]
    assert {path.relative_to(package).parts[0] for path in replacing} == {"overrides"}
