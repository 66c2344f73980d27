"""How long the agent waits before it speaks to the server again."""

import random
from http import HTTPStatus

from fleetcap.client.transport import ServerError
from fleetcap.errors import FleetcapError

_LONGEST_REFUSAL_S = 15 * 60
_LONGEST_RETRY_AFTER_S = 60 * 60
_PASSING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


def is_refusal(error: FleetcapError) -> bool:
    """The same request will get the same answer until somebody changes something."""
    if error.code == "enrolment.name_taken":  # After a reinstall, the name soon goes stale.
        return False
    status = error.status if isinstance(error, ServerError) else None
    return status is not None and 400 <= status < 500 and status not in _PASSING


class Pacing:
    """Every wait is jittered, so that nodes which boot together drift apart."""

    def __init__(self, interval_s: float) -> None:
        self._interval_s = interval_s
        self._backoff_s = 0.0

    def after_success(self, spent_s: float) -> float:
        """Slow probes shorten the wait, but never run back to back."""
        self._backoff_s = 0
        return max(self._interval_s * random.uniform(0.9, 1.1) - spent_s, self._interval_s / 2)

    def after_failure(self, error: FleetcapError) -> float:
        if is_refusal(error):
            first_s, cap_s = self._interval_s, max(self._interval_s, _LONGEST_REFUSAL_S)
        else:
            # Capped at one interval, so a server that is back hears from all hosts in time.
            first_s, cap_s = self._interval_s / 4, self._interval_s
        self._backoff_s = min(max(2 * self._backoff_s, first_s), cap_s)
        asked_s = (error.retry_after_s or 0) if isinstance(error, ServerError) else 0
        return max(self._backoff_s, min(asked_s, _LONGEST_RETRY_AFTER_S)) * random.uniform(1, 1.25)
