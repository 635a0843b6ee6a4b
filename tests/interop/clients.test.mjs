// Real clients read a wrapped config without complaint, and their first start after `install` and
// `approve` succeeds. refusals.test.mjs has them call tools.

import assert from "node:assert/strict";
import { test } from "node:test";
import { CLIENTS, install, status } from "./support/clients.mjs";
import { Home } from "./support/home.mjs";

const COMPLAINT = /warn|invalid|unknown|unrecognized|ignor/i;
// Codex says these of the machine and the scratch home, whatever its config holds.
const UNRELATED = /^.*(could not find bubblewrap|could not create PATH aliases).*$/gm;

// What the client says matches `ready` if the server is approved, and `refused` if it is not.
const SAYS = {
  codex: { ready: /^tools: echo .*get-sum .*trigger-elicitation-request/m, refused: /^tools: sunglasses_status$/m },
  // OpenCode gets the status tool from an unapproved server, and does not name the tools.
  opencode: { ready: /everything .*connected/ },
  "claude-code": { ready: /everything: .* proxy .*Connected$/m, refused: /SUNGLASSES_WITHHELD/ },
  // `gemini mcp list` only pings, which an unapproved server answers too.
  gemini: { ready: /everything: .* proxy .*Connected$/m },
};

for (const client of CLIENTS) {
  const { ready, refused } = SAYS[client.id];
  test(`${client.id} starts a wrapped, approved server`, async () => {
    const home = new Home();
    await install(home, client, { everything: { command: "mcp-server-everything" } });
    await home.approve("everything");

    const said = await status(home, client);
    assert.match(said, ready);
    assert.doesNotMatch(said.replaceAll(UNRELATED, ""), COMPLAINT);
    // Had the proxy held back any tool from this client, the state would be `changed`.
    assert.equal(await home.approval("everything"), "approved");

    if (refused) {
      await home.agree(process.env.SUNGLASSES, "revoke", "everything");
      assert.match(await status(home, client), refused);
    }
  });
}
