// The client that the conformance suite tests: the official SDK over stdio, with `sunglasses proxy
// --url` doing all that is HTTP. When an error asks for a login, it plays the person and the browser.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const MAX_LOGINS = 3;

const { SUNGLASSES, MCP_CONFORMANCE_SCENARIO: scenario } = process.env;
const isModern = process.env.MCP_CONFORMANCE_PROTOCOL_VERSION >= "2026-07-28";
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
const home = mkdtempSync(join(tmpdir(), "home-"));
const env = { HOME: home, PATH: process.env.PATH };

const args = ["proxy", "--no-approval", "--name", "suite", "--url", process.argv.at(-1)];
if (context.client_id) args.push("--client-id", context.client_id);
if (context.client_secret) args.push("--client-secret-env", "CLIENT_SECRET");
if (scenario === "auth/basic-cimd") {
  args.push("--client-id", "https://conformance-test.local/client-metadata.json");
}

let logins = 0;

// Runs `step` again after each login that its error asks for. The command is taken from the error.
async function signedIn(step) {
  for (;;) {
    try {
      return await step();
    } catch (error) {
      const command = error.message.match(/should run:? `?([^`]*)/)?.[1];
      if (!command || ++logins > MAX_LOGINS) throw error;
      await logIn(command);
    }
  }
}

async function logIn(command) {
  const PATH = `${join(SUNGLASSES, "..")}:${env.PATH}`;
  const options = { env: { ...env, PATH }, cwd: home, stdio: ["ignore", "pipe", "inherit"] };
  // The scenarios run side by side, so they cannot share the fixed port of a given client id.
  const flags = "--no-browser --redirect-uri http://127.0.0.1:0/callback";
  const login = spawn("sh", ["-c", `${command} ${flags}`], options);
  const ended = once(login, "exit");
  for await (const line of createInterface(login.stdout)) {
    if (line.startsWith("  http")) await fetch(line.trim());
  }
  const [code] = await ended;
  if (code !== 0) throw new Error(`login exited with ${code}`);
}

async function connect() {
  const client = new Client(
    { name: "sunglasses-conformance", version: "1" },
    {
      capabilities: { elicitation: { form: { applyDefaults: true } }, roots: {}, sampling: {} },
      versionNegotiation: isModern ? { mode: "auto" } : undefined,
    },
  );
  client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: {} }));
  const secret = context.client_secret && { CLIENT_SECRET: context.client_secret };
  const server = { command: SUNGLASSES, args, env: { ...env, ...secret }, cwd: home };
  await client.connect(new StdioClientTransport(server));
  return client;
}

function sampleArguments(tool) {
  const samples = { number: 1, integer: 1, boolean: true, string: "sample" };
  const properties = Object.entries(tool.inputSchema.properties ?? {});
  return Object.fromEntries(properties.map(([name, { type }]) => [name, samples[type]]));
}

const client = await signedIn(connect);
try {
  const { tools } = await signedIn(() => client.listTools());
  const calls = tools.map((tool) => ({ name: tool.name, arguments: sampleArguments(tool) }));
  if (scenario === "json-schema-2020-12-preservation") {
    const { inputSchema: schema } = tools.find((tool) => tool.name === "json_schema_2020_12_tool");
    context.toolCalls = [{ name: "json_schema_echo", arguments: { schema } }];
  }
  for (const call of context.toolCalls ?? calls) {
    // Some scenarios offer tools that are not meant to succeed. The suite's checks are the judge.
    await signedIn(() => client.callTool(call)).catch((error) => console.error(error.message));
  }
  if (scenario === "http-standard-headers") {
    await client.readResource({ uri: (await client.listResources()).resources[0].uri });
    await client.getPrompt({ name: (await client.listPrompts()).prompts[0].name });
  }
} finally {
  await client.close();
}
