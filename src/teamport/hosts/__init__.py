"""Gets a team into an MCP host: by an entry in the host's settings, or as a bundle."""
