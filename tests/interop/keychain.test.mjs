// Secrets in a real gnome-keyring, on a bus that the test starts for itself.

import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { CLIENTS, status } from "./support/clients.mjs";
import { Home, PATIENCE_MS, until } from "./support/home.mjs";
import { Notes } from "./support/notes.mjs";

const { SUNGLASSES } = process.env;
const token = (part) => ["ghp", `${part}k3Jd8Qw1Zx7V`.repeat(3).slice(0, 36)].join("_");
const [SHARED, ROTATED, OF_CODEX, OF_GOOSE] = ["A", "B", "C", "D"].map(token);
const client = (id) => CLIENTS.find((known) => known.id === id);

// Starts a bus and a keyring for `home`, which end with the test. The bus can start no service.
async function startKeyring(t, home) {
  const socket = join(mkdtempSync(join(tmpdir(), "bus-")), "socket");
  const policy = '<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy>';
  const config = home.write("~/bus.conf", `<busconfig><listen>unix:path=${socket}</listen>${policy}</busconfig>`);
  const bus = home.spawn({ command: "dbus-daemon", args: ["--nofork", "--config-file", config] });
  t.after(() => bus.kill());
  await until(() => existsSync(socket));
  home.env.DBUS_SESSION_BUS_ADDRESS = `unix:path=${socket}`;

  const daemon = home.spawn({ command: "gnome-keyring-daemon", args: ["--foreground", "--unlock", "--components=secrets"] });
  t.after(() => daemon.kill());
  daemon.stdin.end("made-up password");
  const ask = (...words) => home.run(["dbus-send", "--session", "--print-reply", ...words]);
  const hasOwner = ["--dest=org.freedesktop.DBus", "/", "org.freedesktop.DBus.NameHasOwner", "string:org.freedesktop.secrets"];
  while (!(await ask(...hasOwner)).stdout.includes("true")) assert.equal(daemon.exitCode, null);
  const login = "array:objpath:/org/freedesktop/secrets/collection/login";
  return {
    lock: () => ask("--dest=org.freedesktop.secrets", "/org/freedesktop/secrets", "org.freedesktop.Secret.Service.Lock", login),
    freeze() {
      daemon.kill("SIGSTOP");
      t.after(() => daemon.kill("SIGKILL"));
    },
  };
}

// A server that writes its variables to a file outside the home each time that it starts.
function recordedServer(home, name) {
  const record = join(mkdtempSync(join(tmpdir(), "received-")), "variables");
  const { command, args } = new Notes(home, name).entry;
  const script = home.write(`~/servers/${name}/start.sh`, `env > ${record}\nexec ${command} ${args.join(" ")}\n`);
  return {
    script,
    take() {
      const variables = existsSync(record) ? readFileSync(record, "utf8") : "";
      rmSync(record, { force: true });
      return variables;
    },
  };
}

function filesWith(home, secret) {
  const files = readdirSync(home.path, { recursive: true, withFileTypes: true }).filter((file) => file.isFile());
  return files.map((file) => join(file.parentPath, file.name)).filter((path) => readFileSync(path).includes(secret));
}

async function fails(home, entry) {
  const child = home.spawn(entry);
  let stderr = "";
  child.stderr.on("data", (more) => (stderr += more));
  assert.notEqual((await once(child, "close"))[0], 0);
  return stderr;
}

test("secrets move into the keyring's store, reach their own servers, are rotated, and come back", async (t) => {
  const home = new Home();
  await startKeyring(t, home);
  const [json, toml, yaml] = ["json", "toml", "yaml"].map((name) => recordedServer(home, name));
  const configs = (shared) => ({
    "~/.gemini/settings.json": JSON.stringify(
      client("gemini").content({ json: { command: "sh", args: [json.script], env: { GITHUB_TOKEN: shared } } }),
      null,
      "\t",
    ),
    "~/.codex/config.toml": `[mcp_servers.toml] # Mine.
command = "sh"
args = ["${toml.script}"]
startup_timeout_sec = ${PATIENCE_MS / 1000}
env = { GITHUB_TOKEN = '${shared}', TRACKER_TOKEN = "${OF_CODEX}" }
`,
    "~/.config/goose/config.yaml": `extensions:
  yaml:
    type: stdio
    cmd: sh
    args: [${yaml.script}]
    envs:
      GITHUB_TOKEN: ${shared} # Work.
      WIKI_TOKEN: "${OF_GOOSE}"
`,
  });
  for (const [path, text] of Object.entries(configs(SHARED))) home.write(path, text);
  await home.sunglasses("install", "--all");
  await home.approve("toml");
  await home.sunglasses("secrets", "move", "--all");
  for (const secret of [SHARED, OF_CODEX, OF_GOOSE]) assert.deepEqual(filesWith(home, secret), []);
  assert.deepEqual(readdirSync(home.file("~/.sunglasses/proxy/keys")).filter((name) => name.startsWith("secrets")), []);
  assert.match(await home.sunglasses("doctor"), /key is in the system's keychain/);

  await home.approve("yaml");
  assert.match(yaml.take(), new RegExp(`^WIKI_TOKEN=${OF_GOOSE}$`, "m"), "the probe resolves a reference");

  // Codex strips the environment, so its server has no variable that names the bus.
  toml.take();
  assert.match(await status(home, client("codex")), /^tools: echo/m, "the approval is kept");
  const received = toml.take();
  assert(received.includes(`GITHUB_TOKEN=${SHARED}\n`) && received.includes(`TRACKER_TOKEN=${OF_CODEX}\n`));
  assert(!received.includes(OF_GOOSE) && !/sunglasses-secret|DBUS/.test(received));

  await home.run([SUNGLASSES, "secrets", "set", "GITHUB_TOKEN"], { input: `${ROTATED}\n` });
  for (const [id, server] of [["codex", toml], ["gemini", json]]) {
    await status(home, client(id));
    const variables = server.take();
    assert(variables.includes(`GITHUB_TOKEN=${ROTATED}\n`) && !variables.includes(SHARED), id);
    assert.equal(variables.includes(OF_CODEX), id === "codex");
  }
  for (const secret of [SHARED, ROTATED, OF_CODEX, OF_GOOSE]) assert.deepEqual(filesWith(home, secret), []);

  await home.sunglasses("uninstall", "--all");
  for (const [path, text] of Object.entries(configs(ROTATED))) assert.equal(home.read(path), text);
});

test("the key moves between a file and the keyring, and a locked or silent keyring stops the server", async (t) => {
  const home = new Home();
  const keyring = await startKeyring(t, home);
  const server = recordedServer(home, "notes");
  await home.install("notes", { command: "sh", args: [server.script], env: { TOKEN: SHARED } });
  const keyFiles = () => readdirSync(home.file("~/.sunglasses/proxy/keys")).filter((name) => name.startsWith("secrets"));
  for (const [place, files] of [["keychain", 0], ["file", 1], ["keychain", 0]]) {
    await home.sunglasses("secrets", "move", "--all", "--store", place);
    assert.match(await home.sunglasses("secrets", "list"), /TOKEN\n {2}notes/);
    assert.equal(existsSync(home.file("~/.sunglasses/proxy/keys")) ? keyFiles().length : 0, files);
  }
  const config = home.read(".mcp.json");
  const entry = JSON.parse(config).mcpServers.notes;

  await keyring.lock();
  assert.match(await fails(home, entry), /keychain, which is locked or missing/);
  assert.match(await fails(home, { command: SUNGLASSES, args: ["uninstall", "--all"] }), /Nothing was written/);
  assert.equal(home.read(".mcp.json"), config);
  keyring.freeze();
  assert.match(await fails(home, entry), /no answer within/);
  assert.equal(server.take(), "");
  assert.match(await home.sunglasses("uninstall", "--all", "--force"), /in place of TOKEN/);
});
