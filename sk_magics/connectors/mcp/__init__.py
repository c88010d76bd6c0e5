"""An MCP server as a skill."""
