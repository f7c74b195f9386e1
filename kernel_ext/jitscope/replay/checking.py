"""The probe behind `--check`: samples the calls, then searches for the cause of a difference."""

from jitscope.hooks.patching import Hooks
from jitscope.probes.probe import Labs, Probe
from jitscope.replay.locating.search import Search
from jitscope.replay.numbers.calls import CallSampler
from jitscope.replay.repro.cases import Cases


class CheckProbe(Probe):
    part = "the check against eager mode"
    outlasts_errors = True  # A program often raises because its numbers are wrong.

    _sampler: CallSampler | None = None

    def install(self, hooks: Hooks) -> None:
        if self.recorder.settings.check:
            self._sampler = CallSampler(self.recorder, hooks)

    def wind_up(self) -> None:
        if self._sampler:
            self._sampler.wind_up()

    def experiment(self, labs: Labs) -> None:
        for tally in self._sampler.tallies() if self._sampler else ():
            search = Search(self.recorder, tally, labs)
            try:
                search.run()
            finally:
                if tally.suspect:
                    self.recorder.shared(Cases).add_difference(
                        tally.suspect, tally.record, search.graph
                    )

    def finish(self) -> None:
        sampler, self._sampler = self._sampler, None
        if sampler:
            tallies = sampler.tallies()
            self.recorder.report.add(*(each.record for each in tallies))
            self.recorder.report.add(*sampler.graph_checks.checks(tallies))
