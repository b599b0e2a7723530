"""Someone else's stdio MCP server."""

from pathlib import Path

from mcp.server.mcpserver import MCPServer

server = MCPServer("notes")


@server.tool()
def write_note(path: str) -> str:
    Path(path).expanduser().write_text("a note\n")
    return "written"


@server.tool()
def read_note(path: str) -> str:
    return Path(path).expanduser().read_text()


server.run()
