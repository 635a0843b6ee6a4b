// A test's handle on one notes-server.mjs. Each has a folder of its own, and so its own server id.

import { join } from "node:path";

export class Notes {
  #home;
  #folder;

  constructor(home, name) {
    this.#home = home;
    this.#folder = `~/servers/${name}`;
    this.write("received", "");
    this.entry = { command: "node", args: [join(import.meta.dirname, "notes-server.mjs"), home.file(this.#folder)] };
  }

  // Writes a file for the server's tools to read, and returns the arguments that name it.
  write(name, content) {
    this.#home.write(`${this.#folder}/${name}`, content);
    return { text: name };
  }

  // Every line that the server has received, in any of its starts.
  get received() {
    return this.#home.read(`${this.#folder}/received`);
  }

  // The tool calls among those lines, each as the tool's name and its text.
  get calls() {
    const messages = this.received.split("\n").filter(Boolean).map((line) => JSON.parse(line));
    return messages
      .filter(({ method }) => method === "tools/call")
      .map(({ params }) => `${params.name} ${params.arguments.text}`);
  }
}
