// Receipts reach a collector that is built from OpenTelemetry's own protocol definitions.

import assert from "node:assert/strict";
import { hostname } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { Home } from "./support/home.mjs";
import { connect } from "./support/session.mjs";

const { SUNGLASSES, TEAMS_PACKAGES } = process.env;
const home = new Home();
const collector = home.spawn({ command: `${TEAMS_PACKAGES}/bin/python`, args: [join(import.meta.dirname, "teams/collector.py")] });
collector.stderr.resume();
after(() => collector.kill());
const lines = createInterface(collector.stdout)[Symbol.asyncIterator]();
const next = async () => JSON.parse((await lines.next()).value);
const ports = await next();

home.write("policy.json", { tools: { purge: { block: true } } });
const notes = { command: "node", args: [join(import.meta.dirname, "support/notes-server.mjs"), home.project] };
const entry = await home.install("notes", notes, "--no-approval", "--policy", "policy.json", "--enforce");
const session = await connect(home.launch({ ...entry, env: { CLAUDE_CODE_SESSION_ID: "talk-1" } }));
await session.call("echo", { text: "a private matter" });
await assert.rejects(session.call("purge", {}));
await session.close();

const byKey = (attributes) => Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));
const send = (variables, ...args) => {
  const env = Object.entries(variables).map(([name, value]) => [`OTEL_EXPORTER_OTLP_${name}`, value]);
  const resource = { OTEL_RESOURCE_ATTRIBUTES: "team=a%20b" };
  return home.run([SUNGLASSES, "receipts", ...args, "--otlp"], { env: { ...Object.fromEntries(env), ...resource } });
};

const WAYS = [
  ["/a/v1/logs", { ENDPOINT: `http://127.0.0.1:${ports.http}/a/` }],
  ["/b", { LOGS_ENDPOINT: `http://127.0.0.1:${ports.http}/b`, PROTOCOL: "http/json", COMPRESSION: "gzip" }],
  ["grpc", { ENDPOINT: `127.0.0.1:${ports.grpc}`, INSECURE: "true", PROTOCOL: "grpc", COMPRESSION: "gzip" }],
];
for (const [path, variables] of WAYS) {
  test(`receipts arrive over ${variables.PROTOCOL ?? "http/protobuf"}, after an outage and only once`, async () => {
    await assert.rejects(send({ ...variables, HEADERS: "refuse=1" }), /did not take the receipts/);
    await send({ ...variables, HEADERS: "authorization=Bearer%20made-up" });
    const request = await next();
    assert.deepEqual([request.path, request.headers.authorization], [path, "Bearer made-up"]);
    assert.doesNotMatch(JSON.stringify(request), /private matter/);

    const [{ resource, scopeLogs }] = request.resourceLogs;
    assert.partialDeepStrictEqual(byKey(resource.attributes), { "service.name": "sunglasses", team: "a b" });
    const [echo, purge, ...others] = scopeLogs[0].logRecords;
    assert.deepEqual(others, []);
    assert(Math.abs(Number(echo.timeUnixNano) / 1e6 - Date.now()) < 3_600_000);
    assert.deepEqual([echo.body.stringValue, echo.severityNumber], ["tools/call echo", "SEVERITY_NUMBER_INFO"]);
    assert.partialDeepStrictEqual(byKey(echo.attributes), {
      "mcp.method.name": "tools/call",
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.tool.name": "echo",
      "gen_ai.conversation.id": "talk-1",
      "host.name": hostname(),
      "sunglasses.project": home.project,
      "sunglasses.outcome": "ok",
    });
    assert.match(byKey(echo.attributes)["sunglasses.duration_ms"], /^\d+$/);
    assert.equal(byKey(purge.attributes)["error.type"], "policy_block");
    assert.match((await send(variables)).stdout, /Sent 0 receipts/);

    // A filter has a cursor of its own.
    await assert.rejects(send({ ...variables, HEADERS: "reject=1" }, "--denied"), /rejected 1 of them/);
    assert.equal((await next()).resourceLogs[0].scopeLogs[0].logRecords.length, 1);
  });
}
