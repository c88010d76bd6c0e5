// Chat messages, and prompts with their inserted values marked.

/** `html` is Markdown that Python has made safe. `inserted` holds [message, start, end, name] for this message. */
function messageView(message, { html, inserted = [] } = {}) {
  const text = typeof message.content === "string" ? message.content : message.content && JSON.stringify(message.content);
  const body = html ? h(".prose") : h(".text", {}, marked(text ?? "", inserted));
  if (html) body.innerHTML = html;
  const calls = (message.tool_calls ?? []).map((call) =>
    h(".call", {}, h("b", {}, call.function?.name), " ", clip(String(call.function?.arguments ?? ""))));
  const reasoning = message.reasoning_content;
  return h(".message", { "data-role": message.role },
    h(".role", {}, message.role),
    reasoning && h("details", {}, h("summary", {}, "Reasoning"), h(".text.muted", {}, clip(String(reasoning)))),
    text && body,
    calls);
}

function marked(text, inserted) {
  const characters = [...clip(text)]; // Python counts code points
  const pieces = [];
  let at = 0;
  for (const [, start, end, name] of inserted.filter(([, start]) => start < characters.length)) {
    pieces.push(characters.slice(at, start).join(""), h("mark", { title: name }, characters.slice(start, end).join("")));
    at = end;
  }
  return [...pieces, characters.slice(at).join("")];
}

function promptView(messages, inserted) {
  return messages.map((message, at) => messageView(message, { inserted: inserted.filter(([place]) => place === at) }));
}
