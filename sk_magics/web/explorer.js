// A searchable span tree beside a detail pane.

/** `source.detail(at)` gives a document and the span's place in it, and `source.search(text)` the places that match. */
function explorer(outline, source) {
  const spans = readRows(outline.rows);
  const [detail, tally, memory] = [h(".detail"), h("span.muted.small", { role: "status" }), {}];
  const complain = (error) => fill(detail, errorBox(error.message));
  const causes = spans.filter((span) => span.failed);
  const passedOn = new Set(causes.map((span) => span.parent));
  const errors = causes.filter((span) => !passedOn.has(span));
  let [wanted, found] = [null, null];

  async function open(span) {
    const isFirst = wanted === null;
    wanted = span;
    detail.classList.add("waiting");
    const [whole, at] = isFirst ? [outline.detail, 0] : await source.detail(span.at);
    if (wanted !== span) return;
    detail.classList.remove("waiting");
    fill(detail, spanView(whole, at, memory));
  }

  async function search() {
    const text = box.value.trim();
    const places = text ? await source.search(text) : null;
    if (text !== box.value.trim()) return;
    found = places && places.map((at) => spans[at]);
    tree.filter(found);
    count();
  }

  function count() {
    const leftOut = outline.left_out ? `, and ${number(outline.left_out)} not kept` : "";
    fill(tally, found ? `${number(found.length)} of ` : "", counted(spans.length, "span"), leftOut);
  }

  const tree = spanTree(spans, (span) => open(span).catch(complain));
  const box = h("input", {
    type: "search", placeholder: "Search names, prompts and results", "aria-label": "Search the trace",
    oninput: debounced(() => search().catch(complain)),
    onkeydown: (event) => event.key === "Enter" && found && tree.next(found),
  });
  const nextError = errors.length && button(counted(errors.length, "error"), {
    look: "failed", title: "Go to the next error", onclick: () => tree.next(errors),
  });
  count();
  tree.select(spans[outline.opened]);
  return h(".explorer", {}, h(".toolbar", {}, box, tally, nextError), h(".split", {}, tree.node, detail));
}

/** The whole run's figures, from the first row of its outline. */
function totals(outline) {
  const [{ seconds, requests, tokens, cost }] = readRows(outline.rows.slice(0, 1));
  const used = [counted(requests, "request"), tokens === null ? "tokens unknown" : counted(tokens, "token"), cost === null ? "cost unknown" : dollars(cost)];
  return h("span.muted.small.grow", {}, [duration(seconds), ...(requests ? used : [])].join(" · "));
}
