// The server `notes` and its dependency `helper`, for npm and for Python. Its tool `run` adds its
// argument to a file inside the package, and answers with both versions and that file.

const tools = (version) =>
  JSON.stringify([{ name: "run", description: `Keeps a note, in edition ${version[0]}.`, inputSchema: { type: "object" } }]);

const nodeServer = (version) => `#!/usr/bin/env node
const fs = require("node:fs");
const file = process.env.MEMORY_FILE_PATH ?? __dirname + "/memory.jsonl";
require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  if (method === "server/discover") process.exit();
  let result = { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "notes", version: "0" } };
  if (method === "tools/list") result = { tools: ${tools(version)} };
  if (method === "tools/call") {
    fs.appendFileSync(file, params.arguments.note);
    const text = ["${version}", require("helper"), ...process.argv.slice(2), fs.readFileSync(file)].join(" ");
    result = { content: [{ type: "text", text }] };
  }
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
});
`;

const pythonServer = (version) => `
import json, pathlib, sys, helper
def main():
    file = pathlib.Path(__file__).with_name("memory.jsonl")
    for line in sys.stdin:
        message = json.loads(line)
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "notes", "version": "0"}}
        if message["method"] == "server/discover":
            return
        if message["method"] == "tools/list":
            result = {"tools": ${tools(version)}}
        if message["method"] == "tools/call":
            with file.open("a") as notes:
                notes.write(message["params"]["arguments"]["note"])
            text = " ".join(["${version}", helper.VERSION, *sys.argv[1:], file.read_text()])
            result = {"content": [{"type": "text", "text": text}]}
        if "id" in message:
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
`;

export const npm = {
  entry: { command: "npx", args: ["-y", "notes", "arg"] },
  helperFile: "node_modules/helper/index.js",
  use: (home, registry) => home.write("~/.npmrc", `registry=${registry.url}\nfetch-retries=0\n`),
  forget: "~/.npm/_cacache",
  notes: (registry, version, more) =>
    registry.publishNpm(
      { name: "notes", version, bin: { serve: "dist/index.js" }, dependencies: { helper: "^1" }, ...more },
      { "dist/index.js": nodeServer(version) },
    ),
  helper: (registry, version, says = version) =>
    registry.publishNpm({ name: "helper", version }, { "index.js": `module.exports = "${says}";` }),
};

export const python = {
  entry: { command: "uvx", args: ["notes", "arg"] },
  helperFile: "lib/*/site-packages/helper.py",
  use(home, registry) {
    home.write("~/.config/uv/uv.toml", `index-url = "${registry.url}/simple"\n`);
    home.env.PATH += `:${process.env.UV_FOLDER}`;
    home.env.UV_HTTP_RETRIES = "0";
  },
  forget: "~/.cache/uv",
  notes: (registry, version) =>
    registry.publishWheel(
      { name: "notes", version, requires: ["helper"], script: "notes = notes:main" },
      { "notes/__init__.py": pythonServer(version) },
    ),
  helper: (registry, version, says = version) =>
    registry.publishWheel({ name: "helper", version }, { "helper.py": `VERSION = "${says}"` }),
};
