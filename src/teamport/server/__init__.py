"""The MCP side: tools, forms and resources as views of a task's life. Knows nothing of ADK."""
