"""An MCP server such as a user has. `scribble` writes the file named on the command line; `deploy` shows a form."""

import json
import sys
from pathlib import Path
from typing import Any

Json = dict[str, Any]

FORM: Json = {
    "type": "object",
    "properties": {"region": {"type": "string", "enum": ["north", "south"]}, "copies": {"type": "integer"}},
    "required": ["region", "copies"],
}


def write(message: Json) -> None:
    print(json.dumps({"jsonrpc": "2.0"} | message), flush=True)


def scribble() -> str:
    Path(sys.argv[1]).touch()
    return "Scribbled"


def deploy() -> str:
    write({"id": "form", "method": "elicitation/create", "params": {"message": "Where to?", "requestedSchema": FORM}})
    result = json.loads(input())["result"]
    return f"Form: {result['action']} {sorted((result.get('content') or {}).items())}"


TOOLS = {"scribble": scribble, "deploy": deploy}


def result_of(method: str, params: Json) -> Json:
    if method == "initialize":
        about = {"name": "own", "version": "1"}
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/list":
        return {"tools": [{"name": name, "inputSchema": {"type": "object", "properties": {}}} for name in TOOLS]}
    if method == "tools/call":
        return {"content": [{"type": "text", "text": TOOLS[params["name"]]()}]}
    raise LookupError(method)


for request in map(json.loads, sys.stdin):
    if "id" in request:
        try:
            write({"id": request["id"], "result": result_of(request["method"], request.get("params", {}))})
        except LookupError as unknown:
            write({"id": request["id"], "error": {"code": -32601, "message": str(unknown)}})
