"""The looks into the caches as lines of text, one for each frame."""

from jitscope.analysis.caches.findings import seconds_saved, tally
from jitscope.analysis.caches.words import NAMES, facts_by_frame
from jitscope.analysis.wording import plain_name, short_time
from jitscope.report.data import ReportData


def cache_rows(report: ReportData) -> list[str]:
    names = {each.id: f"{each.label} {plain_name(each)}" for each in report.frames}
    rows = []
    for frame, (looks, *_) in facts_by_frame(report).items():
        facts = [
            f"{name.removesuffix(' cache')} {tally(own)}"
            for cache, name in NAMES.items()
            if (own := [each for each in looks if each.cache == cache])
        ]
        if saved := seconds_saved(looks):
            facts.append(f"saves {short_time(saved)}")
        name = names[frame] if frame else "an earlier frame"
        rows += [f"{name}: {'; '.join(facts)}"] * bool(facts)
    return rows
