// The real clients, and a conversation between one of them and the scripted model. Each client has:
//
//   id                         its name for `--client`
//   program                    its executable
//   env                        variables that keep it from looking for a network
//   config, content(servers)   the file that lists its MCP servers, and its content for these servers
//   api, headless(url, names)  its model API, and how it starts with a prompt and the model at `url`
//   shell(command)             the arguments of `Model.callBuiltIn` that run a shell command

import assert from "node:assert/strict";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { PATIENCE_MS } from "./home.mjs";
import { anthropic, gemini, openaiChat, openaiResponses } from "./model-apis.mjs";
import { Model } from "./model.mjs";

const PROMPT = "Follow the script.";

// These packages leave it to an install script, which is not run, to link their programs.
const unlinked = (name, path) => join(import.meta.dirname, "../node_modules", `${name}-linux-${process.arch}`, path);

const mapServers = (servers, entry) =>
  Object.fromEntries(Object.entries(servers).map(([name, server]) => [name, entry({ args: [], ...server })]));

export const CLIENTS = [
  {
    id: "claude-code",
    program: unlinked("@anthropic-ai/claude-code", "claude"),
    env: { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1", MCP_TIMEOUT: `${PATIENCE_MS}` },
    config: "~/.claude.json",
    content: (servers, home) => ({
      hasCompletedOnboarding: true,
      projects: { [home.project]: { hasTrustDialogAccepted: true } },
      mcpServers: mapServers(servers, (server) => ({ type: "stdio", ...server })),
    }),
    api: anthropic,
    headless: (url, names) => ({
      args: ["-p", PROMPT, "--allowedTools", "Bash", "Edit", "Write", ...names.map((name) => `mcp__${name}`)],
      env: { ANTHROPIC_BASE_URL: url, ANTHROPIC_AUTH_TOKEN: "made-up", ENABLE_TOOL_SEARCH: "false" },
    }),
    shell: (command) => ["Bash", { command }],
  },
  {
    id: "codex",
    program: "codex",
    config: "~/.codex/config.toml",
    content: (servers) =>
      Object.entries(servers)
        .map(
          ([name, { command, args = [] }]) => `[mcp_servers.${name}]
command = ${JSON.stringify(command)} # Pinned.
args = ${JSON.stringify(args)}
startup_timeout_sec = ${PATIENCE_MS / 1000}
default_tools_approval_mode = "approve"
`,
        )
        .join("\n"),
    api: openaiResponses,
    headless(url) {
      const settings = [
        "model=scripted",
        "model_provider=scripted",
        `model_providers.scripted={name="scripted", base_url="${url}/v1", wire_api="responses"}`,
        // The whole test run is confined already.
        "sandbox_mode=danger-full-access",
      ];
      return { args: ["exec", "--skip-git-repo-check", ...settings.flatMap((setting) => ["--config", setting]), PROMPT] };
    },
    shell: (cmd) => ["exec_command", { cmd, login: false }],
  },
  {
    id: "opencode",
    program: unlinked("opencode", "bin/opencode"),
    env: { OPENCODE_DISABLE_MODELS_FETCH: "1" },
    config: "~/.config/opencode/opencode.json",
    content: (servers) => ({
      $schema: "https://opencode.ai/config.json",
      mcp: mapServers(servers, ({ command, args }) => ({
        type: "local",
        command: [command, ...args],
        timeout: PATIENCE_MS,
      })),
    }),
    api: openaiChat,
    headless(url) {
      const scripted = { npm: "@ai-sdk/openai-compatible", options: { baseURL: `${url}/v1` }, models: { model: {} } };
      return {
        args: ["run", "--model", "scripted/model", PROMPT],
        env: { OPENCODE_CONFIG_CONTENT: JSON.stringify({ provider: { scripted } }) },
      };
    },
    shell: (command) => ["bash", { command, description: "Runs a command" }],
  },
  {
    id: "gemini",
    program: "gemini",
    config: "~/.gemini/settings.json",
    content: (servers) => ({
      security: { folderTrust: { enabled: false }, auth: { selectedType: "gemini-api-key" } },
      privacy: { usageStatisticsEnabled: false },
      mcpServers: mapServers(servers, (server) => ({ ...server, timeout: PATIENCE_MS })),
    }),
    api: gemini,
    headless: (url) => ({
      args: ["--approval-mode", "yolo", "--model", "gemini-2.5-flash", "--prompt", PROMPT],
      env: { GOOGLE_GEMINI_BASE_URL: url, GEMINI_API_KEY: "made-up" },
    }),
    shell: (command) => ["run_shell_command", { command }],
  },
];

// Writes the client's config with these servers, each `{command, args}`, and wraps them all.
export async function install(home, client, servers, ...options) {
  home.write(client.config, client.content(servers, home));
  for (const name in servers) await home.sunglasses("install", name, "--client", client.id, ...options);
}

// Has the client start its servers with no model, and returns all that it says about them.
export async function status(home, { id, program, env }) {
  if (id === "codex") return codexStatus(home);
  const { stdout, stderr } = await home.run([program, "mcp", "list"], { env });
  return stdout + stderr;
}

// `codex mcp list` starts no server, so this asks the process that Codex's own interfaces talk to.
async function codexStatus(home) {
  const codex = home.spawn({ command: "codex", args: ["app-server"] });
  const [stderr, closed] = [text(codex.stderr), once(codex, "close")];
  const send = (message) => codex.stdin.write(`${JSON.stringify(message)}\n`);
  let said = "";
  send({ id: 1, method: "initialize", params: { clientInfo: { name: "interop", version: "1" } } });
  for await (const line of createInterface(codex.stdout)) {
    const { id, result } = JSON.parse(line);
    if (id === 1) {
      send({ method: "initialized" });
      send({ id: 2, method: "mcpServerStatus/list", params: {} });
    } else if (id === 2) {
      const [{ tools, toolsError }] = result.data;
      said += `tools: ${Object.keys(tools).sort().join(" ")}\n${toolsError ?? tools.sunglasses_status?.description ?? ""}\n`;
      codex.stdin.end();
    } else {
      said += `${line}\n`;
    }
  }
  await closed;
  return said + (await stderr);
}

// Runs the client once, with `script(model)` taking the model's turns. `servers` names the MCP servers
// that the client may call without asking. Returns the model, and all that the client printed.
export async function converse(home, client, servers, script) {
  const model = new Model(client.api);
  const { args, env } = client.headless(await model.listen(), servers);
  const child = home.spawn({ command: client.program, args, env: { ...client.env, ...env } });
  child.stdin.end();
  let printed = "";
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding("utf8").on("data", (more) => (printed += more));
  const closed = once(child, "close");
  child.on("close", (code) => model.stop(new Error(`${client.id} exited with ${code}\n${printed}`)));
  try {
    await model.asked();
    await script(model);
    model.say("The script has ended.");
    assert.equal((await closed)[0], 0, printed);
    return { model, printed };
  } finally {
    child.kill();
  }
}
