"""Calls to MCP tools. Knows nothing of ADK."""
