"""The argument of `ray start --labels`."""

from collections.abc import Mapping


def labels_argument(labels: Mapping[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in labels.items()) + "\n"
