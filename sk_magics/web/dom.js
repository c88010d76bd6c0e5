// Building elements. Strings always become text nodes, so nothing that a model wrote can become markup.

/** An element from "tag.class.class", its attributes or listeners, and its children. Empty children are skipped. */
function h(selector, attributes, ...children) {
  const [name, ...classes] = selector.split(".");
  const isSvg = name === "svg" || name === "path";
  const node = isSvg ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name || "div");
  node.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (key === "value") node.value = value;
    else if (value != null && (value !== false || key.startsWith("aria-"))) node.setAttribute(key, value);
  }
  return fill(node, children);
}

/** Replaces a node's children. An element with a data-key keeps the focus if it is made again. */
function fill(node, ...children) {
  const focused = node.getRootNode().activeElement;
  const key = focused && node.contains(focused) && focused.dataset.key;
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  if (key) node.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
  return node;
}

/** A frame inside `host` that the page's styles cannot reach, and that keeps plain keys from the notebook. */
function mount(host) {
  const frame = h(".frame", { onkeydown: (event) => event.ctrlKey || event.metaKey || event.stopPropagation() });
  host.attachShadow({ mode: "open" }).append(h("style", {}, STYLE), frame);
  return frame;
}

const ICONS = {
  run: "M5 3l8 5-8 5z",
  step: "M4 3.5l6 4.5-6 4.5zM12.5 3v10",
  stale: "M13 8a5 5 0 1 1-1.6-3.7M12 2v3H9",
  copy: "M6 6h7v7H6zM3 10V3h7",
  download: "M8 2.5v8M5 7.5l3 3 3-3M3 13.5h10",
  caret: "M6 4l4 4-4 4",
  lock: "M4 7.5h8V13H4zM5.5 7.5V5.5a2.5 2.5 0 0 1 5 0v2",
  pending: "M8 4a4 4 0 1 0 .01 0",
  running: "M13 8a5 5 0 1 1-5-5",
  done: "M3.5 8.5l3 3 6-7",
  failed: "M4.5 4.5l7 7M11.5 4.5l-7 7",
  paused: "M6 4v8M10 4v8",
  problem: "M8 3.5V9M8 12v.1",
  semantic: "M3 4h10M3 8h10M3 12h6",
  native: "M5.5 4.5L2 8l3.5 3.5M10.5 4.5L14 8l-3.5 3.5",
  model: "M8 2l1.6 4.4L14 8l-4.4 1.6L8 14l-1.6-4.4L2 8l4.4-1.6z",
  embedding: "M3 13L13 3M7 3h6v6",
  plan: "M8 2.5V7M3.5 13.5V7h9v6.5",
  planning: "M8 2.5V7M3.5 13.5V7h9v6.5",
  chat: "M2.5 3.5h11V11H8l-3 2.5V11H2.5z",
  map: "M2.5 3.5h11v9h-11zM2.5 7h11M6.5 3.5v9",
  memory: "M4.5 2.5h7v11L8 11l-3.5 2.5z",
};

const icon = (name) => h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": true }, h("path", { d: ICONS[name] }));
const badge = (name) => h(`span.badge.${name}`, { title: name }, icon(name));
const pill = (text, tone = "") => h(`span.pill.${tone}`, {}, text);
const section = (title, ...children) => h("section", {}, h("h4", {}, title), children);
const textBox = (value) => h("pre", { tabindex: 0 }, clip(typeof value === "string" ? value : JSON.stringify(value, null, 2)));
const errorBox = (text) => h(".note.failed", { role: "alert" }, text);

function button(label, { look = "", glyph, ...attributes }) {
  return h(`button.button.${look}`, { type: "button", "data-key": label, ...attributes }, glyph && icon(glyph), label);
}

/** Tabs over `panes`, whose values make their content. `memory.tab` carries the choice from one drawing to the next. */
function tabs(panes, memory) {
  const names = Object.keys(panes).filter((name) => panes[name]);
  const [bar, body] = [h(".tabs", { role: "tablist" }), h(".pane", { role: "tabpanel" })];
  const choose = (name) => show((memory.tab = name));
  function show(shown) {
    const tab = (name) => h("button", {
      role: "tab", "data-key": `tab ${name}`, "aria-selected": name === shown, onclick: () => choose(name),
    }, name);
    fill(bar, names.map(tab));
    fill(body, panes[shown]());
  }
  show(names.includes(memory.tab) ? memory.tab : names[0]);
  return [bar, body];
}

function debounced(action, milliseconds = 150) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds);
  };
}

const number = (value) => value.toLocaleString("en-US");
const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const clip = (text, limit = 100000) => (text.length > limit ? `${text.slice(0, limit)}… [cut]` : text);
const dollars = (cost) => `$${cost >= 0.1 || !cost ? cost.toFixed(2) : cost.toPrecision(2)}`;

function duration(seconds) {
  if (seconds < 1) return `${(seconds * 1000).toFixed(seconds < 0.01 ? 1 : 0)} ms`;
  return seconds < 120 ? `${seconds.toFixed(1)} s` : `${(seconds / 60).toFixed(1)} min`;
}

/** Time, tokens and cost on one line. What is unknown is said to be, and never shown as zero. */
function figures(seconds, usage) {
  if (!usage.requests) return duration(seconds);
  const { input_tokens: sent, output_tokens: received, cost } = usage;
  const tokens = sent === null || received === null ? "tokens unknown" : `${number(sent)} tokens in, ${number(received)} out`;
  return [duration(seconds), tokens, cost === null ? "cost unknown" : dollars(cost)].join(" · ");
}
