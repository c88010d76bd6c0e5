"""Ways out to other programs: MCP servers and OpenTelemetry collectors."""
