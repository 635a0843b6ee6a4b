"""A client for tests/packages/run: `write` its configs, `launch` its entry and hook, or `serve`."""

import json
import subprocess
import sys
from pathlib import Path

CONFIG = Path.home() / ".gemini/settings.json"
TOOLS = [{"name": "echo", "description": "Repeats.", "inputSchema": {"type": "object"}}]
OPENING = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}
INFO = {"name": "echo", "version": "1"}


def write():
    entry = {"command": sys.executable, "args": [__file__, "serve"]}
    CONFIG.parent.mkdir()
    CONFIG.write_text(json.dumps({"mcpServers": {"echo": entry}}))


def launch():
    config = json.loads(CONFIG.read_text())
    entry = config["mcpServers"]["echo"]
    assert entry["args"][0] == "proxy", f"the entry is not wrapped: {entry}"
    command = [entry["command"], *entry["args"]]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as proxy:
        for method, params in [("initialize", {**OPENING, "clientInfo": INFO}), ("tools/list", {})]:
            request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
            print(json.dumps(request), file=proxy.stdin, flush=True)
            reply = json.loads(proxy.stdout.readline())
    assert reply["result"] == {"tools": TOOLS}, reply

    hook = config["hooks"]["AfterTool"][0]["hooks"][0]["command"]
    key = "AKIA" + "Q7ZK3MXW5RTB2NVD"
    event = {"hook_event_name": "AfterTool", "tool_name": "read_file", "tool_response": {"llmContent": key}}
    answer = subprocess.check_output(hook, shell=True, input=json.dumps(event), text=True, timeout=60)
    assert "SUNGLASSES_MASKED_" in answer and key not in answer, answer


def serve():
    results = {"initialize": {**OPENING, "serverInfo": INFO}, "tools/list": {"tools": TOOLS}}
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = results.get(request["method"])
            outcome = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown."}}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}), flush=True)


{"write": write, "launch": launch, "serve": serve}[sys.argv[1]]()
