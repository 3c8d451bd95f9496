"""Everything that touches ADK: loading teams, describing them and running their agents."""
