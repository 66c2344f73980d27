"""Just enough of Kubernetes' protobuf encoding to change an object that the server sent.

A field that comes twice is merged, and its later values win. So a change is appended, and the
rest of the object goes back as it came, with its resourceVersion.
"""

import time

MEDIA_TYPE = "application/vnd.kubernetes.protobuf"

_MAGIC = b"k8s\0"
# Field numbers, from the generated.proto files of k8s.io/apimachinery and k8s.io/api.
_ENVELOPE_TYPE, _ENVELOPE_OBJECT = 1, 2
_METADATA, _SPEC = 1, 2
_METADATA_LABELS = 11
_LEASE_RENEW_TIME = 4


def with_labels(message: bytes, labels: dict[str, str]) -> bytes:
    entries = (_nested(1, key.encode()) + _nested(2, text.encode()) for key, text in labels.items())
    metadata = b"".join(_nested(_METADATA_LABELS, entry) for entry in entries)
    return _appended(message, _nested(_METADATA, metadata))


def renewed(lease: bytes) -> bytes:
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    now = _integer(1, seconds) + _integer(2, nanoseconds)
    return _appended(lease, _nested(_SPEC, _nested(_LEASE_RENEW_TIME, now)))


def _appended(message: bytes, change: bytes) -> bytes:
    kind, rest = _first_field(message.removeprefix(_MAGIC))
    stored, _ = _first_field(rest)
    return _MAGIC + _nested(_ENVELOPE_TYPE, kind) + _nested(_ENVELOPE_OBJECT, stored + change)


def _first_field(message: bytes) -> tuple[bytes, bytes]:
    """The content of a nested field whose tag is one byte, and what follows it."""
    size, start = 0, 1
    for shift in range(0, 35, 7):
        byte, start = message[start], start + 1
        size |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return message[start : start + size], message[start + size :]


def _nested(field: int, content: bytes) -> bytes:
    return _varint(field << 3 | 2) + _varint(len(content)) + content


def _integer(field: int, value: int) -> bytes:
    return _varint(field << 3) + _varint(value)


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
