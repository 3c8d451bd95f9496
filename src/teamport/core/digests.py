"""Names for values that must be recognised again, in any process."""

import hashlib
import json


def digest(*parts: object, length: int = 32) -> str:
    """Of plain JSON, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:length]
