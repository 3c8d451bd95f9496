"""With TEAMPORT_TOKENS set: uvicorn hotel_in_fastapi:app"""

from fastapi import FastAPI
from hotel import root_agent

from teamport import TeamServer

team_app = TeamServer(root_agent).http_app()
app = FastAPI(lifespan=team_app.lifespan)
app.mount("/agents", team_app)  # MCP is at /agents/mcp
