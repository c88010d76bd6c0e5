// The detail pane: one span of a trace document.

const MARK_TONES = { live: "done", retried: "stale", dropped: "stale", warning: "stale" };
const markPill = (mark) => pill(mark, MARK_TONES[mark.split(" ")[0]]);

function spanView(whole, at, memory) {
  const span = whole.spans[at];
  const { details, kind } = span;
  const inputs = { ...span.inputs };
  const isModel = kind === "model";
  for (const name of ["messages", "tools"]) {
    if (isModel && inputs[name]) inputs[name] = inputs[name].map((place) => whole.shared[place]);
  }
  const chat = () => [
    notes(span),
    (span.inputs.messages ?? []).map((place, index) => messageView(whole.shared[place], {
      html: whole.shared_html[place],
      inserted: (details.inserted ?? []).filter(([message]) => message === index),
    })),
    span.output && section("Reply", messageView(span.output, { html: whole.output_html[at] })),
  ];
  const prompt = () => [
    promptView(inputs.messages ?? [], details.inserted ?? []),
    details.inserted?.length && section("Inserted values", [...new Set(details.inserted.map((each) => each[3]))].map((name) => [h("mark", {}, name), " "])),
    inputs.tools && section("Functions offered", inputs.tools.map((tool) => [pill(tool.function?.name), " "])),
    section("Settings", pairs(Object.entries(inputs).filter(([name]) => name !== "messages" && name !== "tools"))),
  ];
  const values = () => [
    notes(span),
    Object.keys(inputs).length && section("Inputs", pairs(Object.entries(inputs))),
    details.shortlist && section("Shortlist", details.shortlist.map((name) => [pill(name), " "])),
    details.hits && section("Hits", pairs(details.hits.map((hit) => [`${hit.key} · ${hit.relevance.toFixed(2)}`, hit.text]))),
    span.output !== null && !details.hits && section("Output", textBox(span.output)),
  ];
  const facts = [
    details.step && `step ${details.step}`,
    details.stop_reason !== "answer" && details.stop_reason,
    ["failed", "missing", "resumed"].map((name) => details[name] && `${number(details[name])} ${name}`),
  ];
  return [
    h(".heading", {},
      h(".line", {}, badge(kind), h("b.name", {}, span.name), details.source && markPill(details.source), facts.flat().map((fact) => fact && pill(fact))),
      h(".muted.small", {}, figures(span.seconds, span.usage))),
    tabs({ Chat: isModel && chat, Prompt: isModel && prompt, Values: !isModel && values, JSON: () => textBox({ ...span, inputs }) }, memory),
  ];
}

function pairs(entries) {
  return entries.map(([name, value]) => h(".pair", {}, h(".label", {}, name), textBox(value)));
}

function notes({ error, traceback, details }) {
  const listed = (title, lines) => h(".note.stale", {}, h("b", {}, title), lines.map((line) => h(".small", {}, line)));
  return [
    error && errorBox([error, traceback && h("details", {}, h("summary", {}, "Traceback"), textBox(traceback))]),
    details.warnings && listed("Warnings", details.warnings),
    details.retries && listed(`Retried ${counted(details.retries.length, "time")}`, details.retries),
    details.dropped && listed(
      `The reducer left out ${counted(details.dropped, "message")}${details.newly_dropped?.length ? ". Dropped at this turn:" : ""}`,
      details.newly_dropped ?? []),
  ];
}
