"""Policies that use every key."""

import json

POLICIES = [
    {"version": 1, "allow": ["Conv", "enc*"], "deny": ["Exp"], "unlist": ["Relu"]},
    {"infer": ["Add"], "clear": ["é\\*"], "dtype": "bf16", "target": "sm_90"},
    {"pins": {"a": "f32", "b*": "f16"}, "tolerance": 0.01, "lists_only": True},
    {"pins": [{"node": "a", "index": 1, "type": "bf16", "reason": "it overflows"}]},
    {"low_io": ["x"], "tolerance": {"*": 1e-3, "y": 2}, "min_low_share": 0.5},
]


def list_seeds():
    for policy in POLICIES:
        for encoding in ("utf-8", "utf-8-sig", "utf-16"):
            yield json.dumps(policy, indent=1, ensure_ascii=False).encode(encoding)
