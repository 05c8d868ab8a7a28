"""Passes each request on standard input to a server through the official MCP client, and prints the result."""

import asyncio
import json
import os
import sys

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from pydantic import BaseModel


async def main() -> None:
    server = StdioServerParameters(command=sys.argv[1], args=sys.argv[2:], env=dict(os.environ))
    async with stdio_client(server) as (read, write), ClientSession(read, write) as session:
        await session.initialize()
        while line := await asyncio.to_thread(sys.stdin.readline):
            request = json.loads(line)
            result: BaseModel
            if request["method"] == "tools/list":
                result = await session.list_tools()
            else:
                result = await session.call_tool(request["params"]["name"], request["params"]["arguments"])
            print(json.dumps({"result": result.model_dump(mode="json", by_alias=True)}), flush=True)


asyncio.run(main())
