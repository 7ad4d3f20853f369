//! Registers the MCP server, the Stop hook and the skills with an agent.
