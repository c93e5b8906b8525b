"""Cuts text to size, without showing part of a secret."""

from __future__ import annotations

import hashlib
import json
import os
import re

MAX_CHARACTERS = 60_000

# The worker masks only whole secrets (worker/redaction.cc), so they are masked here before any cut.
# Of two that start in one place, the longer counts.
_SECRETS = sorted(
    (os.environ.get(name, "") for name in json.loads(os.environ.pop("MUSTER_SECRETS", "[]"))),
    key=len,
    reverse=True,
)
_ANY_SECRET = re.compile("|".join(re.escape(secret) for secret in _SECRETS if secret))


def masked(text: str) -> str:
    return _ANY_SECRET.sub("***", text) if _ANY_SECRET.pattern else text


def _gap(size: str, digest: str) -> str:
    """The digest tells apart failures that differ only in what was left out."""
    return f"\n[... {size} left out ...] digest {digest[:16]}\n"


def clip(text: str, limit: int = MAX_CHARACTERS) -> str:
    text = masked(text)
    if len(text) <= limit:
        return text
    head = limit // 4
    digest = hashlib.sha256(text[head : head - limit].encode("utf-8", "backslashreplace"))
    gap = _gap(f"{len(text) - limit} characters", digest.hexdigest())
    return text[:head] + gap + text[head - limit :]
