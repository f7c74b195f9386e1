"""Says where a difference in numbers starts, and what to do about it."""

from jitscope.analysis.caches.words import NAMES as CACHE_NAMES
from jitscope.analysis.caches.words import subject_of
from jitscope.analysis.fixes import Advice, advise
from jitscope.analysis.links import stack_home, users_innermost
from jitscope.analysis.wording import code, listed, place
from jitscope.report.data import ReportData
from jitscope.report.findings import Fix
from jitscope.report.numbers import CallCheck, Fault, Place, Unused
from jitscope.report.source import Location

_STAGES = {
    "pre_grad": "Inductor's pre-grad passes",
    "aot": "AOTAutograd",
    "post_grad": "Inductor's post-grad passes",
    "generated": "the generated code",
    "backend": "the backend",
}
_HOOK_SETTING = "torch._dynamo.config.skip_nnmodule_hook_guards = False"
_MOST_LINES = 6
_FROM_A_CACHE = " Its code came from a cache, whose entry may be stale."
_WITHOUT_CACHES = (
    "Run it without `--caches`. If it is right then, give `torch.compiler.config.cache_key_tag` "
    "a new value, or empty the cache's folder."
)


def location_of(subject: CallCheck | Place, report: ReportData) -> Location | None:
    """For a check that was narrowed to several lines, that of the call, so as to pick none."""
    if isinstance(subject, Place):
        return None if subject.stack is None else stack_home(report, subject.stack)
    fault, raised = subject.fault, subject.eager_raised
    places = [raised.place] if raised and raised.place else list(fault.places if fault else ())
    is_one = len(_lines(places, report)) == 1
    found = (location_of(each, report) for each in places if is_one or (fault and fault.is_exact))
    return next(filter(None, found), subject.location)


def where(at: Place, report: ReportData) -> str:
    home = location_of(at, report)
    if at.stack is None or home is None:
        return "a node with no known source"
    text = place(home, report) + f", in {code(at.module)}" * bool(at.module)
    if (own := users_innermost(report.stack(at.stack), report)) and own != home:
        text += f", called from {place(own, report)}"
    return f"the backward of {text}" if at.is_backward else text


def _lines(places: list[Place], report: ReportData) -> list[Location]:
    homes = filter(None, (location_of(each, report) for each in places))
    return list({(at.file, at.line): at for at in homes}.values())


def told(check: CallCheck, report: ReportData) -> str:
    return (_found(check, report) + _FROM_A_CACHE * _may_be_a_cache(check, report)).strip()


def _may_be_a_cache(check: CallCheck, report: ReportData) -> bool:
    return not check.fault and any(e.skipped and e.frame in check.frames for e in report.caches)


def _found(check: CallCheck, report: ReportData) -> str:
    fault = check.fault
    stopped = f" The search stopped early, because {check.unfinished}." * bool(check.unfinished)
    if not check.recurs:
        return (
            "It did not come back on copies. So either it comes and goes, or the call has state "
            "that the copies lack, and the difference is not real."
        )
    if fault is None:
        is_crash = check.compiled_raised and not check.rungs
        return stopped.strip() or ("" if is_crash else "No stage showed it when run again.")
    if fault.stage == "cache":
        return _blamed_cache(check, fault, report)
    if check.eager_raised and fault.stage in _STAGES:
        return f"The check that raises is lost in {_STAGES[fault.stage]}.{stopped}"
    return f"{_cause(fault, report)}{stopped}"


def _blamed_cache(check: CallCheck, fault: Fault, report: ReportData) -> str:
    name = next((name for cache, name in CACHE_NAMES.items() if cache == fault.name), "cache")
    text = f"The {name} is to blame: it gives code that does not fit this call."
    looks = [each for each in report.caches if each.cache == fault.name and each.key]
    keys = {each.key for each in looks if each.frame in check.frames and each.skipped}
    if first := next((each for each in looks if each.key in keys and each.is_stored), None):
        return f"{text} The entry was stored in this run, for {subject_of(first, report)}."
    return text + " The entry was stored before this run." * bool(keys)


def _cause(fault: Fault, report: ReportData) -> str:
    places = [each for each in fault.places if each.stack is not None]
    lines = _lines(places, report)
    at = where(places[0], report) if places and (fault.is_exact or len(lines) == 1) else ""
    named = listed(
        (place(each, report) for each in sorted(lines, key=lambda e: e.line)), _MOST_LINES
    )
    if fault.cause == "dropped_cast":
        return f"Inductor drops your cast to 16 bits at {named}, so nothing is rounded there."
    if fault.cause == "undeclared_write":
        return (
            f"The operator {code(fault.name)} at {at} changes its input, but declares that it does "
            "not, so the compiler may drop or move the call."
        )
    if fault.cause == "wrong_fake":
        return f"The operator {code(fault.name)} at {at} returns {fault.detail}."
    if fault.cause == "unused_result":
        start = "Your backward leaves a result out, but a compiled one runs its part too, on zeros"
        return f"{start}{f'. That gives a NaN at {at}' * bool(at)}."
    if fault.cause == "hook":
        start = (
            "It reuses a graph that was compiled without"
            if fault.stage == "guards"
            else "Dynamo's trace leaves out"
        )
        return f"{start} the hook at {at}."
    if at and fault.stage in ("guards", "trace"):
        return f"{_opening(fault)} They part at {at}."
    if fault.cause == "together" and len(lines) > 1:
        return f"{_opening(fault)} It shows first at {at}, and takes {named} in one graph."
    if at:
        operator = f"{code(places[0].operator)} at " * (
            fault.is_exact and fault.cause in ("pass", "")
        )
        return f"{_opening(fault)} It goes wrong at {operator}{at}."
    if lines:
        return f"{_opening(fault)} The search narrowed it only to {named}."
    return f"{_opening(fault)} The search found no line."


def _opening(fault: Fault) -> str:
    if fault.stage == "guards":
        return "It reuses a graph that no longer fits, and no guard notices. A fresh one is right."
    if fault.stage == "trace":
        return "Dynamo's graph already differs, so what it traced is not what eager mode runs."
    if fault.cause == "pass":
        name = (
            f"The pass {code(fault.name)}" if fault.name else f"A step among {_STAGES[fault.stage]}"
        )
        return f"{name}{f' ({code(fault.detail)})' * bool(fault.detail)} changes the values."
    if fault.cause == "decomposition":
        return f"The decomposition of {code(fault.name)} gives other values than the operator."
    text = f"The first stage to differ is {_STAGES[fault.stage]}"
    if fault.kernel_name:
        text += f": the first wrong buffer is {code(fault.buffer)}, of {code(fault.kernel_name)}"
    alone = f" The code for {code(fault.name)} is wrong even on its own." * (
        fault.cause == "lowering"
    )
    return f"{text}.{alone}"


def advice_for(check: CallCheck, report: ReportData) -> Advice:
    fault = check.fault
    if fault is None:
        return Advice(_WITHOUT_CACHES * _may_be_a_cache(check, report), check.fixes)
    if fault.cause == "hook":
        note = f"No guard looks at hooks, unless you set {code(_HOOK_SETTING)}."
        setting = Fix(
            "Make that setting before the first call, or register the hook by then.", _HOOK_SETTING
        )
        return (
            Advice(note, (*check.fixes, setting))
            if fault.stage == "guards"
            else Advice("", check.fixes)
        )
    if fault.cause == "undeclared_write":
        return advise(
            "", "Name that argument in the operator's `mutates_args`, or work on a clone."
        )
    if fault.cause == "wrong_fake":
        return advise("", "Make the function given to `register_fake` return the same.")
    if fault.cause == "unused_result" and check.unused:
        return advise("", detaching(check.unused))
    if check.eager_raised:
        return advise(
            "", "Correct the data, or check it outside the compiled function.", *check.fixes
        )
    at = location_of(check, report)
    if fault.stage == "trace" and at and "is_compiling" in at.text + _line_before(at, report):
        return Advice(
            "`is_compiling()` is true only while Dynamo traces, so the two take other branches."
        )
    return Advice("", check.fixes)


def detaching(unused: Unused) -> str:
    return f"Detach {listed(map(code, unused.results), 3)} inside the compiled function."


def _line_before(at: Location, report: ReportData) -> str:
    excerpts = (each for file in report.files if file.name == at.file for each in file.excerpts)
    around = (
        e.lines[max(0, at.line - e.first_line - 3) : max(0, at.line - e.first_line)]
        for e in excerpts
    )
    return "".join(line for lines in around for line in lines)
