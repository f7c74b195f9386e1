"""Finds the setting behind a bypass, which torch's message gives only in part."""

from typing import Any

from jitscope.probes.sources import Sources
from jitscope.report.caches import TURNED_OFF, CacheName
from jitscope.report.source import Location

_PASSES = {
    "pre grad custom pass": ("pre_grad_custom_pass",),
    "post grad custom pass": ("post_grad_custom_pre_pass", "post_grad_custom_post_pass"),
    "joint custom pass": ("joint_custom_pre_pass", "joint_custom_post_pass"),
    "_pre_fusion_custom_pass": ("_pre_fusion_custom_pass",),
    "_post_fusion_custom_pass": ("_post_fusion_custom_pass",),
}


def cause_of(cache: CacheName, reason: str, sources: Sources) -> tuple[str, Location | None]:
    """The setting, and for a pass its definition. Ask while the compile's settings still hold."""
    from torch._inductor import config

    if reason == TURNED_OFF:
        return _switch(cache), None
    for name in next((names for words, names in _PASSES.items() if words in reason), ()):
        given = getattr(config, name, None)
        for each in given if isinstance(given, list | tuple) else (given,):
            if each is not None and not _has_identity(each):
                return name, _definition(each, sources)
    return "", None


def _switch(cache: CacheName) -> str:
    import torch

    if torch.compiler.config.force_disable_caches:
        return "force_disable_caches"
    if cache == "autograd":
        return "" if torch._functorch.config.enable_autograd_cache else "enable_autograd_cache"
    if torch._functorch.config.bundled_autograd_cache:
        return "bundled_autograd_cache"
    return "" if torch._inductor.config.fx_graph_cache else "fx_graph_cache"


def _has_identity(custom_pass: Any) -> bool:
    from torch._inductor import custom_graph_pass

    kind = getattr(custom_graph_pass, "CustomPassBase", custom_graph_pass.CustomGraphPass)
    return isinstance(custom_pass, kind) and bool(custom_pass.uuid())


def _definition(custom_pass: Any, sources: Sources) -> Location | None:
    codes = (getattr(each, "__code__", None) for each in (custom_pass, type(custom_pass).__call__))
    code = next(filter(None, codes), None)
    if code is None or sources.kind(code.co_filename) == "torch":
        return None
    return sources.location(code.co_filename, code.co_firstlineno, code.co_name)
