// Each server with a profile does its ordinary work confined, as a user who is not root.
//
// The services are one HTTPS server on loopback. Its certificate stands for a company's own, and this
// mount namespace's /etc/hosts gives it their names. A call counts when its request arrives there.

import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, readdirSync, symlinkSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { resolve } from "node:path";
import { after, describe, test } from "node:test";
import { Home } from "../support/home.mjs";
import { connect } from "../support/session.mjs";
import { entries } from "./entries.mjs";

const SERVICES = {
  fetch: ["pages.example", "fetch", { url: "https://pages.example/page", raw: true }],
  github: ["api.github.com", "search_repositories", { query: "notes" }],
  gitlab: ["gitlab.example", "list_projects"],
  slack: ["slack.com", "slack_list_channels"],
  notion: ["api.notion.com", "API-get-self"],
  hubspot: ["api.hubspot.com", "hubspot-list-objects", { objectType: "contacts" }],
  sentry: ["sentry.example", "find_organizations"],
  supabase: ["supabase.example", "list_projects"],
  circleci: ["circleci.com", "list_followed_projects", { params: {} }],
  figma: ["api.figma.com", "get_figma_data", { fileKey: "abc" }],
  context7: ["context7.com", "resolve-library-id", { query: "routing", libraryName: "react" }],
  brave: ["api.search.brave.com", "brave_web_search", { query: "notes" }],
  tavily: ["api.tavily.com", "tavily_search", { query: "notes" }],
  firecrawl: ["firecrawl.example", "firecrawl_map", { url: "https://pages.example" }],
};
// Those that a first approval confines. A few are approved here, since a probe starts each three times.
const APPROVED = ["everything", "memory", "time"];
const PAGE = "<title>Loopback page</title><h1>Hello from loopback</h1>";

const home = new Home();
const servers = entries(home.project);
const arrived = new Set();
function answer(request, response) {
  arrived.add(request.headers.host).add(request.url);
  const isPage = request.url.startsWith("/page");
  response.writeHead(request.url === "/robots.txt" ? 404 : 200, {
    "content-type": isPage ? "text/html" : "application/json",
  });
  response.end(isPage ? PAGE : "{}");
}

const hosts = Object.values(SERVICES).map(([host]) => host);
const [key, certificate] = [home.file("~/company.key"), home.file("~/company.pem")];
const names = `subjectAltName=${hosts.map((host) => `DNS:${host}`).join()}`;
const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=company -addext".split(" ");
await home.run(["openssl", ...request, names, "-keyout", key, "-out", certificate]);
await home.run(["mount", "--bind", home.write("~/hosts", `127.0.0.1 localhost ${hosts.join(" ")}\n`), "/etc/hosts"]);
const secure = https.createServer({ key: readFileSync(key), cert: readFileSync(certificate) }, answer);
const listeners = [secure.listen(443, "127.0.0.1"), http.createServer(answer).listen(8080, "127.0.0.1")];
await Promise.all(listeners.map((listener) => once(listener, "listening")));
after(() => listeners.forEach((listener) => listener.close()));
Object.assign(home.env, { NODE_EXTRA_CA_CERTS: certificate, SSL_CERT_FILE: certificate });

servers.gitlab.env.GITLAB_API_URL = "https://gitlab.example";
servers.firecrawl.env.FIRECRAWL_API_URL = "https://firecrawl.example";
servers.fetch.args = ["--allow-private-ips"];
servers.sentry.args = ["--host=sentry.example"];
servers.supabase.args[0] = "--api-url=https://supabase.example";
servers.memory.env.MEMORY_FILE_PATH = home.write("~/memory/graph.jsonl", "");
servers.next.calls = [["nextjs_index"]];
servers.playwright.args.push("--headless", "--sandbox", "--executable-path=/usr/bin/chromium");
servers.playwright.calls = [
  ["browser_navigate", { url: "http://localhost:8080/page-of-playwright" }],
  ["browser_take_screenshot", { scale: "css", filename: "playwright.png" }],
];
servers.chrome.args.push("--headless", "--executablePath=/usr/bin/chromium");
servers.chrome.calls = [["new_page", { url: "http://localhost:8080/page-of-chrome" }]];
// This one takes its key from the project, and the others must not trip over that file.
home.write(".env", `TAVILY_API_KEY=${servers.tavily.env.TAVILY_API_KEY}\n`);
delete servers.tavily.env.TAVILY_API_KEY;

symlinkSync(resolve("node_modules"), home.file("node_modules"));
home.write("package-lock.json", '{ "lockfileVersion": 3 }\n');
home.write("eslint.config.mjs", 'export default [{ rules: { quotes: ["error", "single"] } }];\n');
home.write("~/.gitconfig", "[user]\nemail = test@example.com\n[include]\npath = ~/work/gitconfig\n");
home.write("~/work/gitconfig", "[user]\nname = Included Name\n");
for (const folder of ["ms-playwright/chromium-1", "ms-playwright-mcp", "chrome-devtools-mcp"]) {
  mkdirSync(home.file(`~/.cache/${folder}`), { recursive: true });
}
await home.run(["git", "init"]);
home.write(".mcp.json", JSON.stringify({ mcpServers: servers }, (key, value) => (key === "calls" ? undefined : value)));
await home.sunglasses("install", "--all", "--portable", "--no-approval");
for (const name of APPROVED) await home.sunglasses("install", name, "--portable", "--unset", "no-approval");
const wrapped = JSON.parse(home.read(".mcp.json")).mcpServers;

const CHECKS = {
  everything: (text) => assert.match(text, /proxy\/homes\//),
  memory: () => assert.match(home.read("~/memory/graph.jsonl"), /Rotated in May/),
  git: (text) => assert.match(text, /Included Name/),
  eslint: (text) => assert.match(text, /singlequote/),
  fetch: (text) => assert.match(text, /Hello from loopback/),
  playwright(text) {
    assert(arrived.has("/page-of-playwright") && text.includes("Loopback page"), text);
    assert(existsSync(home.file("playwright.png")));
    assert.notDeepEqual(readdirSync(home.file("~/.cache/ms-playwright-mcp")), []);
  },
  chrome(text) {
    assert(arrived.has("/page-of-chrome") && text.includes("Loopback page"), text);
    assert.notDeepEqual(readdirSync(home.file("~/.cache/chrome-devtools-mcp")), []);
  },
};

describe("confined", { concurrency: 2 }, () => {
  for (const [name, { calls }] of Object.entries(servers)) {
    test(name, async () => {
      if (APPROVED.includes(name)) assert.match(await home.approve(name), /Confined\./);
      else assert.match(await home.sunglasses("confine", name), /is confined/);
      const { command, args, env } = wrapped[name];
      const asUser = ["--map-user=1000", "--map-group=1000", command, ...args];
      const session = await connect(home.launch({ command: "unshare", args: asUser, env }));
      const [host, ...call] = SERVICES[name] ?? [];
      const results = [];
      assert.notDeepEqual(await session.tools(), []);
      // A service answers `{}`, of which its server may complain.
      if (host) results.push(await session.call(...call).catch((error) => error.message));
      for (const [tool, input] of calls ?? []) results.push(await session.call(tool, input));
      const text = JSON.stringify(results) + (await session.close());
      assert.doesNotMatch(text, /EACCES|Permission denied|Sunglasses confines/);
      assert(host ? arrived.has(host) : results.length > 0 && results.every((result) => !result.isError), text);
      CHECKS[name]?.(text);
    });
  }
});

test("every file in servers/ was run", () => {
  const files = readdirSync(`${process.env.CHECKOUT}/servers`).map((file) => file.replace(".toml", ""));
  assert.deepEqual(files.sort(), Object.keys(servers).sort());
});
