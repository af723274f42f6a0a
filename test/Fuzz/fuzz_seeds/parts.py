"""The form of a fuzzer's input, as test/Fuzz/Support/Fuzz.h describes it."""

import json


def to_bytes(content):
    """Bytes and text as they are, and anything else as JSON."""
    if not isinstance(content, bytes | str):
        content = json.dumps(content, separators=(",", ":"))
    return content.encode() if isinstance(content, str) else content


def pack(seed):
    """A seed is a file's bytes, or a dictionary of parts."""
    if isinstance(seed, bytes):
        return seed
    return b"".join(f"\n#part {k}\n".encode() + to_bytes(v) for k, v in seed.items())
