"""The difference between a report and its redacted form, which is all that the viewer needs.

So the save menu redacts with no kernel, and with no second copy of the rules in TypeScript.
"""

import msgspec

_Level = dict[str, msgspec.Raw] | list[msgspec.Raw] | str | float | bool | None
_decode = msgspec.json.Decoder(_Level).decode


def patch_between(before: bytes, after: bytes) -> bytes:
    """Of two JSON documents with one shape. An object holds what differs, by key or by index."""
    return msgspec.json.encode(_changes(msgspec.Raw(before), msgspec.Raw(after)))


def _changes(before: msgspec.Raw | None, after: msgspec.Raw) -> object:
    old, new = None if before is None else _decode(before), _decode(after)
    if isinstance(old, dict) and isinstance(new, dict):
        changed = {k: _changes(old.get(k), new[k]) for k in new if old.get(k) != new[k]}
        if old.keys() - new.keys():
            raise ValueError("A patch cannot take a field away.")
        return changed
    if isinstance(old, list) and isinstance(new, list):
        pairs = enumerate(zip(old, new, strict=True))
        return {at: _changes(one, other) for at, (one, other) in pairs if one != other}
    return after
