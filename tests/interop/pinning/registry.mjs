// A registry on loopback that speaks enough of npm's protocol, and of Python's simple index, for the real installers.

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

// Writes `files` to a new folder, runs a command there that makes the archive `../out`, and returns that.
function archive(files, [command, ...args]) {
  const folder = join(mkdtempSync(join(tmpdir(), "archive-")), "in");
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  execFileSync(command, [...args, "../out", ...readdirSync(folder)], { cwd: folder });
  return readFileSync(join(folder, "../out"));
}

const digest = (kind, bytes, encoding) => createHash(kind).update(bytes).digest(encoding);

export class Registry {
  // What is served, by path.
  files = new Map();
  requests = 0;
  #server = createServer((request, response) => {
    const path = decodeURIComponent(request.url);
    const type = path.startsWith("/simple/") ? "text/html" : "application/json";
    this.requests += 1;
    response.writeHead(this.files.has(path) ? 200 : 404, { "content-type": type }).end(this.files.get(path));
  });

  async start(port = 0) {
    await once(this.#server.listen(port, "127.0.0.1"), "listening");
    this.port = this.#server.address().port;
    this.url = `http://127.0.0.1:${this.port}`;
    return this;
  }

  async stop() {
    this.#server.close().closeAllConnections();
    await once(this.#server, "close");
  }

  publishNpm(manifest, files) {
    const { name, version } = manifest;
    const entries = Object.entries({ ...files, "package.json": JSON.stringify(manifest) });
    const bytes = archive(Object.fromEntries(entries.map(([file, text]) => [`package/${file}`, text])), ["tar", "czf"]);
    const path = `/${name}/-/${name.split("/").pop()}-${version}.tgz`;
    const dist = { tarball: this.url + path, integrity: `sha512-${digest("sha512", bytes, "base64")}` };
    const earlier = JSON.parse(this.files.get(`/${name}`) ?? "{}").versions;
    const versions = { ...earlier, [version]: { ...manifest, dist } };
    this.files.set(path, bytes).set(`/${name}`, JSON.stringify({ name, "dist-tags": { latest: version }, versions }));
  }

  publishWheel({ name, version, requires = [], script }, files) {
    const info = `${name}-${version}.dist-info`;
    const needs = requires.map((other) => `Requires-Dist: ${other}\n`).join("");
    const all = {
      ...files,
      [`${info}/METADATA`]: `Metadata-Version: 2.1\nName: ${name}\nVersion: ${version}\n${needs}`,
      [`${info}/WHEEL`]: "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
      [`${info}/entry_points.txt`]: script ? `[console_scripts]\n${script}\n` : "",
    };
    const record = [...Object.keys(all), `${info}/RECORD`].map((file) => `${file},,\n`).join("");
    const bytes = archive({ ...all, [`${info}/RECORD`]: record }, ["python", "-m", "zipfile", "-c"]);
    const [file, page] = [`${name}-${version}-py3-none-any.whl`, `/simple/${name}/`];
    const others = (this.files.get(page) ?? "").split("\n").filter((line) => !line.includes(file));
    const link = `<a href="/files/${file}#sha256=${digest("sha256", bytes, "hex")}">${file}</a>`;
    this.files.set(`/files/${file}`, bytes).set(page, [...others, link].join("\n"));
  }
}
