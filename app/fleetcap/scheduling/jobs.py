"""What a job asks of a host, and which hosts are fit to be asked."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol

from fleetcap.query.host import Host
from fleetcap.roofline.predictor import Choice, Machine, Predictor
from fleetcap.scheduling import reasons
from fleetcap.scheduling.reasons import Reason
from fleetcap.scheduling.requirement import Requirement


class Candidate(Protocol):
    @property
    def host(self) -> Host: ...

    @property
    def machine(self) -> Machine: ...


@dataclass(frozen=True)
class Job:
    requirement: Requirement | None = None
    predictor: Predictor | None = None
    include: Collection[str] = ()
    """Which of `stale` and `imported` hosts will do."""

    def objection(self, host: Host) -> Reason | None:
        """Hardware comes first, so that a host is called stale only where that is all it lacks."""
        if host.status == "conflict":
            return reasons.CONFLICT
        if self.requirement and (reason := self.requirement.objection(host)):
            return reason
        if host.cordoned:
            return reasons.CORDONED
        if host.status == "online" or host.status in self.include:
            return None
        if host.status == "stale":
            return reasons.STALE
        # An old file cannot vouch for a requirement, but will do for a ranking.
        return reasons.IMPORTED if self.requirement else None

    def time_s(self, candidate: Candidate) -> float | None:
        """None where the host is not known to run the workload, and 0 where there is none."""
        if self.predictor is None:
            return 0
        outcome = self.predictor.best(candidate.machine)
        return outcome.time_s if isinstance(outcome, Choice) else None
