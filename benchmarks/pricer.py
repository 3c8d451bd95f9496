"""A plain MCP server with one instant tool, to be mounted."""

from mcp.server.mcpserver import MCPServer
from pydantic import BaseModel

server = MCPServer("pricer", log_level="ERROR")


class Receipt(BaseModel):
    city: str
    price: int
    note: str


@server.tool()
async def pricer(city: str, note: str) -> Receipt:
    return Receipt(city=city, price=40, note=note)


if __name__ == "__main__":
    server.run()
