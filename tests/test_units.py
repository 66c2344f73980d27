from datetime import timedelta

import pytest

from fleetcap.units import format_age


@pytest.mark.parametrize(
    ("seconds", "shown"),
    [(-3, "1 s"), (119.9, "119 s"), (237, "3 min"), (68_760, "19 h"), (2_600_000, "30 d")],
)
def test_an_age_is_in_whole_units(seconds, shown):
    assert format_age(timedelta(seconds=seconds)) == shown
