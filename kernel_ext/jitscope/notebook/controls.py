"""Answers the explorer's recompile controls."""

from typing import Any

from jitscope.api.flags import literal
from jitscope.api.options import OptionError
from jitscope.api.report import Report
from jitscope.codegen import devices, recompile

AT_REST = {"dynamic": None, "mode": None, "target": None, "options": ""}


def choices(report: Report) -> dict[str, Any]:
    """What the controls offer, or the reason why they cannot work."""
    if refusal := recompile.why_not(report):
        return {"refusal": refusal, "modes": [], "targets": [], "options": []}
    from jitscope.hooks.machine import inductor_modes, inductor_options

    return {
        "refusal": "",
        "modes": list(inductor_modes()),
        "targets": [[device.name, device.card] for device in devices.TARGETS.values()],
        "options": sorted(name for name in inductor_options() if name[0] != "_"),
    }


def recompiled(report: Report, settings: dict[str, Any]) -> Report:
    """With every control at rest, this is the report itself."""
    options = {}
    for word in settings["options"].split():
        key, _, value = word.partition("=")
        if not key or not value:
            raise OptionError(f"An Inductor option is written KEY=VALUE, not {word}.")
        options[key] = literal(value)
    chosen = {name: settings[name] for name in ("dynamic", "mode", "target")}
    if not options and all(value is None for value in chosen.values()):
        return report
    return report.recompile(**chosen, options=options)
