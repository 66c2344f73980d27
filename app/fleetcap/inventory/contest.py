"""Ranks many hosts for a workload, and looks closely only at those that could be listed."""

from collections import defaultdict
from collections.abc import Iterator

from pyroaring import BitMap

from fleetcap.inventory.columns import union
from fleetcap.inventory.entries import Entry
from fleetcap.inventory.grains import grain_of
from fleetcap.inventory.rivals import Group
from fleetcap.inventory.roster import Roster
from fleetcap.roofline.predictor import Choice, Predictor
from fleetcap.roofline.ranking import Candidate, Ranking, rank

_QUICK_GROUPS = 300
# Better timings all but never predict a longer time, and this covers the rest.
_OPTIMISM = 0.9


def candidate(entry: Entry, *, even_if_stale: bool = False) -> Candidate:
    host = entry.host
    if host.status == "conflict":
        return host.name, "two machines report under this name"
    if host.status == "stale" and not even_if_stale:
        return host.name, "it is stale"
    return host.name, "it is cordoned" if host.cordoned else entry.machine


class Contest:
    def __init__(self, roster: Roster, slots: BitMap, groups: list[Group]) -> None:
        """`groups` hold those of `slots` that can take work."""
        self._roster = roster
        self._slots = slots
        self._groups = groups

    def is_quick(self, predictor: Predictor) -> bool:
        singly = (group for group in self._groups if self._goes_host_by_host(group, predictor))
        return len(self._groups) + sum(len(group.members) for group in singly) <= _QUICK_GROUPS

    def detached(self) -> "Contest":
        """For another thread to rank."""
        return Contest(self._roster.snapshot(), self._slots, self._groups)

    def rank(self, predictor: Predictor, limit: int) -> Ranking:
        """As if every host were ranked, with ties by name."""
        timed: defaultdict[float, list[BitMap]] = defaultdict(list)
        hopefuls: list[tuple[float, BitMap]] = []
        for group in self._groups:
            if _is_a_close_call(group, predictor):
                self._time_each(group.members, predictor, timed)
            elif isinstance(choice := predictor.best(group.machine), Choice):
                if group.machine.timings:
                    hopefuls.append((choice.time_s * _OPTIMISM, group.members))
                else:
                    timed[choice.time_s].append(group.members)
        able = union([*(one for sets in timed.values() for one in sets), *(s for _, s in hopefuls)])

        to_beat = _time_of_place(timed, limit)
        for count, (best_s, members) in enumerate(sorted(hopefuls, key=lambda pair: pair[0])):
            if best_s > to_beat:
                break
            self._time_each(members, predictor, timed)
            if count & (count + 1) == 0:  # Ever more seldom, since it sorts them all.
                to_beat = _time_of_place(timed, limit)

        skipped = self._slots - able
        listed = [*self._fastest(timed, limit), *self._roster.first(skipped, limit)]
        ranking = rank(predictor, map(candidate, self._roster.entries(listed)), "host", limit)
        return ranking._replace(total=len(able), skipped_total=len(skipped))

    def _goes_host_by_host(self, group: Group, predictor: Predictor) -> bool:
        return bool(group.machine.timings) or _is_a_close_call(group, predictor)

    def _time_each(
        self, slots: BitMap, predictor: Predictor, timed: defaultdict[float, list[BitMap]]
    ) -> None:
        for slot in slots:
            if isinstance(choice := predictor.best(self._roster.entry(slot).machine), Choice):
                timed[choice.time_s].append(BitMap([slot]))

    def _fastest(self, timed: dict[float, list[BitMap]], limit: int) -> Iterator[int]:
        for time_s in sorted(timed):
            slots = self._roster.first(union(timed[time_s]), limit)
            yield from slots
            if (limit := limit - len(slots)) == 0:
                return


def _is_a_close_call(group: Group, predictor: Predictor) -> bool:
    """Whether the work may fit on some of its hosts and not on others."""
    needed = predictor.work.memory_bytes
    return bool(needed) and grain_of(needed) in group.sizes


def _time_of_place(timed: dict[float, list[BitMap]], place: int) -> float:
    for time_s in sorted(timed):
        if (place := place - sum(map(len, timed[time_s]))) <= 0:
            return time_s
    return float("inf")
