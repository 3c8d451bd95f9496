"""The `_meta` keys that a teamport server and a mount share."""

AGENT = "teamport/agent"
"""On a tool: the `name`, `kind` and `description` of the agent behind it."""
IDEMPOTENCY_KEY = "teamport/idempotencyKey"
"""On a call: those with the same caller, tool and key are one task."""
END_USER = "teamport/endUser"
"""On a request: an opaque key for the person whom the caller acts for."""
