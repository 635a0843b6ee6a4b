// The four model APIs, as far as a scripted model needs them. For each:
//
//   path              matches the URL of a request for the model's next turn
//   tools(request)    the tools on offer, each as `{name, namespace?}`
//   results(request)  the tool results so far, oldest first, each as `{text, isError?}`
//   mcpTool(s, t)     how the API's client names tool `t` of MCP server `s`
//   events(turn)      the event stream for `{text}`, or for `{id, name, namespace?, args}`

const textOf = (content) => (typeof content === "string" ? content : content.map((part) => part.text ?? "").join("\n"));

// Every string in a value. Unlike its JSON, these have no escapes to get in a pattern's way.
const strings = (value) => (value && typeof value === "object" ? Object.values(value).flatMap(strings) : [`${value}`]);

export const anthropic = {
  path: /\/v1\/messages(\?|$)/,
  tools: ({ tools = [] }) => tools.map(({ name }) => ({ name })),
  results: ({ messages }) =>
    messages
      .flatMap(({ content }) => content)
      .filter((block) => block.type === "tool_result")
      .map((block) => ({ text: textOf(block.content ?? ""), isError: block.is_error === true })),
  mcpTool: (server, tool) => ({ name: `mcp__${server}__${tool}` }),
  events({ text, id, name, args }) {
    const usage = { input_tokens: 1, output_tokens: 1 };
    const message = { id: `msg_${crypto.randomUUID()}`, type: "message", role: "assistant", model: "scripted" };
    const [block, delta] = name
      ? [{ type: "tool_use", id, name, input: {} }, { type: "input_json_delta", partial_json: JSON.stringify(args) }]
      : [{ type: "text", text: "" }, { type: "text_delta", text }];
    return [
      { type: "message_start", message: { ...message, content: [], usage } },
      { type: "content_block_start", index: 0, content_block: block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: name ? "tool_use" : "end_turn" }, usage },
      { type: "message_stop" },
    ];
  },
};

export const openaiResponses = {
  path: /\/v1\/responses$/,
  tools: ({ tools = [], input }) =>
    [...tools, ...input.flatMap((item) => item.tools ?? [])].flatMap((tool) =>
      tool.type === "namespace"
        ? tool.tools.map(({ name }) => ({ name, namespace: tool.name }))
        : [{ name: tool.name ?? tool.type }],
    ),
  results: ({ input }) =>
    input.filter((item) => item.type?.endsWith("call_output")).map((item) => ({ text: textOf(item.output) })),
  mcpTool: (server, tool) => ({ name: tool, namespace: `mcp__${server}` }),
  events({ text, id, name, namespace, args }) {
    // A free-form tool, such as `apply_patch`, takes a string where others take an object.
    const call =
      typeof args === "string"
        ? { type: "custom_tool_call", input: args }
        : { type: "function_call", arguments: JSON.stringify(args) };
    const item = name
      ? { ...call, call_id: id, name, namespace }
      : { type: "message", role: "assistant", content: [{ type: "output_text", text }] };
    const response = { id: "scripted", usage: { input_tokens: 1, output_tokens: 1, total_tokens: 2 } };
    return [
      { type: "response.created", response },
      { type: "response.output_item.done", item },
      { type: "response.completed", response },
    ];
  },
};

export const openaiChat = {
  path: /\/v1\/chat\/completions$/,
  tools: ({ tools = [] }) => tools.map((tool) => ({ name: tool.function.name })),
  results: ({ messages }) =>
    messages.filter(({ role }) => role === "tool").map(({ content }) => ({ text: textOf(content) })),
  mcpTool: (server, tool) => ({ name: `${server}_${tool}` }),
  events({ text, id, name, args }) {
    const call = { index: 0, id, type: "function", function: { name, arguments: JSON.stringify(args) } };
    const delta = { role: "assistant", ...(name ? { tool_calls: [call] } : { content: text }) };
    const chunk = (choice) => ({ id: "scripted", choices: [{ index: 0, ...choice }] });
    return [chunk({ delta }), chunk({ delta: {}, finish_reason: name ? "tool_calls" : "stop" }), "[DONE]"];
  },
};

export const gemini = {
  path: /:streamGenerateContent/,
  tools: ({ tools = [] }) => tools.flatMap((tool) => tool.functionDeclarations ?? []).map(({ name }) => ({ name })),
  results: ({ contents }) =>
    contents
      .flatMap(({ parts }) => parts)
      .flatMap((part) => part.functionResponse?.response ?? [])
      .map((response) => ({ text: strings(response).join("\n"), isError: "error" in response })),
  mcpTool: (server, tool) => ({ name: `mcp_${server}_${tool}` }),
  events({ text, name, args }) {
    const content = { role: "model", parts: [name ? { functionCall: { name, args } } : { text }] };
    const usageMetadata = { promptTokenCount: 1, totalTokenCount: 2 };
    return [{ candidates: [{ content, finishReason: "STOP" }], usageMetadata }];
  },
};
