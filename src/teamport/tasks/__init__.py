"""A task's life and its store. Knows neither ADK nor MCP."""
