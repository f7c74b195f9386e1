"""Findings about compiles that failed: the user's line, and the cause."""

import re
from collections.abc import Iterator

from jitscope.analysis import symbols
from jitscope.analysis.edits import SourceLine
from jitscope.analysis.fixes import Advice, advise, by_dynamic_source
from jitscope.analysis.links import files_of_kind, stack_home, users_innermost
from jitscope.analysis.static_sizes import static_partner
from jitscope.analysis.wording import code, first_line, function_name, listed, place
from jitscope.report.data import ReportData
from jitscope.report.failures import BackendFailure
from jitscope.report.findings import Finding
from jitscope.report.frames import Frame, failing_calls
from jitscope.report.shapes import SizeSymbol
from jitscope.report.source import Location

BACKEND_ERRORS = ("BackendCompilerFailed", "InductorError")
MAX_QUOTED = 300

_NO_FAKE = re.compile(r"no fake impl registered for <CustomOpDef\((.+?)\)>")
_EAGER_ERROR = re.compile(r": got (\w+\(.*)", re.DOTALL)
_LOG_ADVICE = re.compile(r" *For more information, run with TORCH_LOGS.*")
_VIOLATED = re.compile(r"Constraints violated \((.+?)\)!")
_SIZE = re.compile(r"(?:\['(\w+)'\]|\.(\w+))\.size\(\)\[(\d+)\]")
_OF_A_MODULE = re.compile(r"_(parameters|buffers)_")
_AVOID = "Move that line into a function under `@torch.compiler.disable`, so that it runs eagerly."
_STEPS = {
    "autograd": "AOTAutograd could not trace",
    "lowering": "Inductor could not lower",
    "codegen": "Inductor could not generate code for",
}

_Told = tuple[str, Advice, Location | None]


def failures(report: ReportData) -> Iterator[Finding]:
    broke = {frame for found in report.breaks if found.effect == "error" for frame in found.frames}
    for frame in report.frames:
        if frame.outcome == "failed" and frame.id not in broke and not frame.exported:
            text, advice, at = _of_frame(frame, report)
            at = at or users_innermost(frame.stack, report)
            at = at or users_innermost([*filter(None, (frame.caller, frame.location))], report)
            yield advice.finding("failed", "error", text, at or frame.location, frame.id)


def late_failure(report: ReportData, error: BaseException) -> Finding:
    """A backward is compiled outside any frame."""
    known = next((each for each in reversed(report.failures) if each.frame is None), None)
    text, advice, at = _of_backend(known, str(error), report)
    return advice.finding("raised", "error", f"Compiling the backward failed. {text}", at, None)


def _of_frame(frame: Frame, report: ReportData) -> _Told:
    name = function_name(frame)
    if missing := _NO_FAKE.search(frame.reason):
        text = (
            f"The custom op {code(missing[1])} has no fake implementation, so tracing cannot work "
            "out the shape of its output."
        )
        return text, advise("", "Give it one with its `register_fake` decorator."), None
    if frame.error == "UncapturedHigherOrderOpError":
        chain = failing_calls(frame.calls)
        cause = code(f"{chain[-1].asked_for}()") if chain else "Something"
        text = (
            f"{cause} cannot be traced inside a higher-order operator such as `torch.cond`. Its "
            "functions must be captured whole, so this is an error even without `fullgraph`."
        )
        return text, advise("", "Remove it from that function."), None
    if frame.error == "ConstraintViolationError" and (symbol := _violated(frame, report)):
        return _of_violation(symbol, report)
    if frame.error in BACKEND_ERRORS:
        known = next((each for each in report.failures if each.frame == frame.id), None)
        text, advice, at = _of_backend(known, frame.reason, report)
        return f"Dynamo traced {name}, but the backend failed. {text}", advice, at
    if frame.error in ("KeyboardInterrupt", "SystemExit"):
        text = f"The compile of {name} was interrupted."
        return text, advise("The stages before that are shown."), None
    inner = _EAGER_ERROR.search(frame.reason.partition("\n\nfrom user code")[0])
    cause = _LOG_ADVICE.sub("", first_line(inner[1] if inner else frame.reason))[:MAX_QUOTED]
    return f"Tracing {name} failed with {frame.error}: {cause}", Advice(), None


def _violated(frame: Frame, report: ReportData) -> SizeSymbol | None:
    """Torch names the size by its own path, of which the end is also the end of ours."""
    named = _VIOLATED.search(frame.reason)
    endings = tuple(
        f"{key or attribute}.size({dimension})"
        for key, attribute, dimension in _SIZE.findall(named[1] if named else "")
    )
    own = [s for s in report.symbols if s.frame == frame.id and (s.becomes or s.conditions)]
    own.sort(key=lambda symbol: not symbol.is_constant)
    exact = (s for s in own if any(subject.endswith(endings) for subject in s.subjects))
    return next(exact, own[0] if len(own) == 1 else None)


def _of_violation(symbol: SizeSymbol, report: ReportData) -> _Told:
    subject = code(symbol.subjects[0] if symbol.subjects else symbol.name)
    relax = "Use `torch._dynamo.maybe_mark_dynamic`, which recompiles instead of failing."
    if not symbol.is_constant:
        guards = [each for each in symbol.conditions if each.kind == "guard"]
        at = next(filter(None, (symbols.users_line(each.stack, report) for each in guards)), None)
        needs = listed((code(each.text) for each in guards), most=3)
        text = (
            f"{subject} was marked as dynamic over a range, but the graph holds only where "
            f"{needs}. {code(symbol.name)} is that size."
        )
        fix = "Give `mark_dynamic` a `min` and `max` inside which that holds, or none at all."
        is_range = all(re.fullmatch(r"\w+ [<>]=? \w+", each.text) for each in guards)
        fix = fix if is_range else "Call `mark_dynamic` with no `min` or `max`."
        return text, advise("", fix, relax), at
    at = symbols.users_line(symbol.replaced_at, report)
    where = place(at, report) if at else "the backend"
    text = f"{subject} was marked as dynamic, but {where} makes it the constant {symbol.becomes}"
    partner, dimension, _ = static_partner(symbol, report) or (None, None, False)
    libraries = files_of_kind(report, "library")
    stack = report.stack(symbol.replaced_at) if symbol.replaced_at is not None else ()
    below = stack[stack.index(at) :] if at in stack else stack
    if partner is None and (inside := [each for each in below if each.file in libraries]):
        text += f", because the library needs the exact number at {place(inside[-1], report)}."
        return text, advise("", "Do not mark that dimension.", relax), at
    if partner is None:
        fix = "Take that size from the tensor's `shape`, and do not loop over it in Python."
        return f"{text}, because it needs the exact number.", advise("", fix, relax), at
    name = partner.label
    if dimension is None:
        fix = f"Mark the matching dimension of {code(name)} too, or neither."
        return f"{text}: it must match a static size of {code(name)}.", advise("", fix, relax), at
    text += f": it must match {code(f'{name}.size({dimension})')}, which is static."
    if _OF_A_MODULE.search(partner.name):
        fix = f"Do not mark that dimension, or slice {code(name)} to the size of the input."
        return text, advise("A parameter or buffer fixes it.", fix), at
    mark = (
        f"Mark {code(name)} too, with {code(f'torch._dynamo.mark_dynamic({name}, {dimension})')}."
    )
    source = f"L['{name}']" if name.isidentifier() else ""
    return text, advise("", by_dynamic_source(mark, source, str(dimension), report)), at


def _of_backend(known: BackendFailure | None, message: str, report: ReportData) -> _Told:
    at = symbols.users_line(known.stacks[0], report) if known and known.stacks else None
    if known is None or (known.step != "build" and not known.operator):
        cause = " ".join(message.partition("\n\n")[0].split())
        cause = f"{known.error}: {known.reason}" if known else cause[:MAX_QUOTED]
        return (
            _LOG_ADVICE.sub("", cause),
            advise(_in_a_log(message) if report.logs else backend_advice(message)),
            None,
        )
    if known.step == "build":
        return _of_build(known, at, report)
    frames = () if known.frame is None else (known.frame,)
    operator = code(known.operator) + (f" on {known.dtype}" if known.dtype else "")
    if question := symbols.undecided_by(frames, known.reason, report):
        meanings = listed(symbols.described(symbol, report) for symbol in question[1])
        text = f"{_STEPS[known.step]} {operator} without knowing whether {code(question[0])}."
        fix = "If you know the answer, state it before that line with `torch._check`."
        return text, advise(f"{meanings}.", fix, _AVOID), at
    text = f"{_STEPS[known.step]} {operator}: {known.error}: {known.reason.rstrip('.')}."
    return text, advise("", _AVOID if at else None), at


def _of_build(known: BackendFailure, at: Location | None, report: ReportData) -> _Told:
    if not known.statement:
        text = f"The C++ compiler says: {known.reason}"
        return text, advise(backend_advice("CppCompileError")), None
    places = [stack_home(report, stack) for stack in known.stacks]
    texts = [SourceLine(each).expression_text for each in places]
    made = listed(
        f"{code(text)} on {place(each, report)}" if text else place(each, report)
        for text, each in zip(texts, places, strict=True)
    )
    text = f"Inductor wrote C++ that does not compile: {known.reason}."
    text += f" The statement is {code(known.statement)}" + (f", for {made}." if made else ".")
    is_repeated = len(texts) > 1 and texts[0] == texts[1] != ""
    once = f"Compute {code(texts[0])} once, and reuse it." if is_repeated else None
    wider = "Compute that line in float32." if known.dtype.endswith("float16") else None
    note = "That is a fault in Inductor, and not in your code."
    return text, advise(note, once, wider, _AVOID if at else None), at


def _in_a_log(message: str) -> str:
    """The job ran without our options."""
    advice = re.sub(r"`--no-build` shows.*, and the", "The", backend_advice(message))
    return re.sub(r"--backend (\w+)", r'backend="\1"', advice)


def backend_advice(message: str) -> str:
    if "CppCompileError" in message or "InvalidCxxCompiler" in message:
        return (
            "The C++ compiler could not build a kernel. `--no-build` shows every stage without it, "
            "and the variable `CXX` chooses another compiler."
        )
    if "modified by an inplace operation" in message:
        return "Eager mode raises this too, at `backward()`. Write that change as a new tensor."
    if "file too short" in message:
        return "An earlier build was cut short and left that file half written. Delete it."
    if "[Errno" in message:
        return (
            "Inductor could not write its cache. Set `TORCHINDUCTOR_CACHE_DIR` to another folder."
        )
    return (
        "The stages before the failure are shown. Try `--backend aot_eager` or `--backend eager` "
        "to find the stage at fault."
    )
