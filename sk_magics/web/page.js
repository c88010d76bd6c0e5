// The exported page, which holds every span and so needs no Python.

const { outline, document: whole } = JSON.parse(document.getElementById("trace").textContent);

function searchSpans(text) {
  const wanted = text.toLowerCase();
  const holds = (value) =>
    value !== null && (typeof value === "object" ? Object.values(value).some(holds) : String(value).toLowerCase().includes(wanted));
  const inShared = whole.shared.map(holds);
  return whole.spans.flatMap(({ kind, name, inputs, output, error, details }, at) => {
    const { messages, tools, ...settings } = inputs;
    const isInInputs = kind === "model" ? holds(settings) || [messages, tools].flat().some((place) => inShared[place]) : holds(inputs);
    return isInInputs || holds([kind, name, output, error, details]) ? [at] : [];
  });
}

fill(mount(document.body.appendChild(h("main"))),
  h("header", {}, h("b", {}, document.title), totals(outline), h("span.muted.small", {}, new Date(whole.started_at * 1000).toLocaleString())),
  explorer(outline, { detail: (at) => [whole, at], search: searchSpans }));
