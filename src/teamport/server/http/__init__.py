"""MCP over Streamable HTTP. A server on stdio imports none of this."""
