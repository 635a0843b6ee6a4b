// Written by `sunglasses install --hooks`, and removed by `sunglasses uninstall --hooks`.
// It has Sunglasses check each tool call of OpenCode's, and each result.

import { spawn } from "node:child_process";
import { text } from "node:stream/consumers";

const COMMAND: string[] = ["sunglasses", "hook", "--client", "opencode"];

type Call = { tool: string; sessionID: string; callID: string; args?: object };
type Result = { output?: unknown; content?: unknown; structuredContent?: unknown };
type Answer<T> = { deny?: string; value?: T; notice?: string };
type Hooks = {
  "tool.execute.before": (call: Call, input: { args: object }) => Promise<void>;
  "tool.execute.after": (call: Call, result?: Result) => Promise<void>;
};

// OpenCode gives the model what a hook throws, in place of the tool's result.
async function ask<T>(cwd: string, call: Call, event: object): Promise<Answer<T>> {
  const child = spawn(COMMAND[0], COMMAND.slice(1), { cwd, windowsHide: true });
  const ended = new Promise<number | null>((resolve, reject) => child.on("close", resolve).on("error", reject));
  // A hook that stops reading says why, and exits with an error.
  child.stdin.on("error", () => {});
  const ids = { session_id: call.sessionID, tool_use_id: call.callID, tool_name: call.tool };
  child.stdin.end(JSON.stringify({ cwd, ...ids, ...event }));
  const [code, stdout, stderr] = await Promise.all([ended, text(child.stdout), text(child.stderr)]);
  const answer: Answer<T> = code === 0 ? JSON.parse(stdout || "{}") : { deny: stderr || "Sunglasses failed." };
  if (answer.deny) throw new Error(answer.deny);
  return answer;
}

export const Sunglasses = async ({ directory }: { directory: string }): Promise<Hooks> => ({
  async "tool.execute.before"(call, { args }) {
    const { value } = await ask<object>(directory, call, { hook_event_name: "before", tool_input: args });
    Object.assign(args, value);
  },

  async "tool.execute.after"(call, result = {}) {
    const tool_response = { output: result.output, content: result.content, structuredContent: result.structuredContent };
    const event = { hook_event_name: "after", tool_input: call.args, tool_response };
    const { value, notice } = await ask<Result>(directory, call, event);
    if (!value) return;
    Object.assign(result, value);
    if (Array.isArray(result.content)) result.content.push({ type: "text", text: notice });
    else result.output = `${result.output}\n\n${notice}`;
  },
});
