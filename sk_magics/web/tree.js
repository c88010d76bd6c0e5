// The span tree. Only the rows in view are in the page, so its cost does not grow with the trace.

const ROW_HEIGHT = 28;

function readRows(rows) {
  const path = [];
  return rows.map(([depth, kind, name, start, seconds, requests, tokens, cost, failed, marks, gist], at) => {
    const isParent = rows[at + 1]?.[0] > depth;
    path[depth] = { at, parent: path[depth - 1], isParent, depth, kind, name, start, seconds, requests, tokens, cost, failed, marks, gist };
    return path[depth];
  });
}

function spanTree(spans, onSelect) {
  const canvas = h(".rows");
  const node = h(".tree", { role: "tree", "aria-label": "Spans", tabindex: 0, onscroll: draw, onkeydown }, canvas);
  const total = spans[0].seconds || 1;
  const hasCosts = spans.some((span) => span.cost);
  let [visible, selected, matches] = [spans, null, null];

  function refresh() {
    const kept = matches && new Set();
    for (let span of matches ?? []) for (; span && !kept.has(span); span = span.parent) kept.add(span);
    for (const span of spans) span.isHidden = span.parent?.isHidden || span.parent?.isFolded || (kept && !kept.has(span));
    visible = spans.filter((span) => !span.isHidden);
    canvas.style.height = `${visible.length * ROW_HEIGHT}px`;
    draw();
  }

  function draw() {
    const first = Math.max(Math.floor(node.scrollTop / ROW_HEIGHT) - 8, 0);
    const shown = visible.slice(first, first + Math.ceil(node.clientHeight / ROW_HEIGHT) + 16);
    fill(canvas, shown.map((span, offset) => row(span, first + offset)));
  }

  function row(span, place) {
    const unknown = (value, format) => (!span.requests ? "" : value === null ? "?" : format(value));
    const bar = `left:${Math.min((100 * span.start) / total, 98)}%;width:${(100 * span.seconds) / total}%`;
    return h(`.row.${span.failed ? "failed" : span.kind}.${matches && !matches.has(span) ? "context" : ""}`, {
      id: `span-${span.at}`, role: "treeitem", style: `top:${place * ROW_HEIGHT}px`, onclick: () => select(span),
      "aria-level": span.depth + 1, "aria-selected": span === selected, "aria-expanded": span.isParent ? !span.isFolded : null,
    },
      h(".what", { style: `padding-left:${Math.min(span.depth, 12) * 14}px` },
        h("span.caret", { onclick: () => fold(span, !span.isFolded) }, span.isParent && icon("caret")),
        badge(span.failed ? "failed" : span.kind), h("span.name", {}, span.name),
        span.marks.filter((mark) => mark !== "live").map(markPill), h("span.gist", {}, span.gist)),
      h("span.figure", { title: "Tokens, with the children's" }, unknown(span.tokens, (tokens) => `${number(tokens)} tok`)),
      hasCosts && h("span.figure", { title: "Cost, with the children's" }, unknown(span.cost, dollars)),
      h("span.figure", {}, duration(span.seconds)),
      h(".track", {}, h(".bar", { style: bar })));
  }

  function fold(span, isFolded) {
    span.isFolded = isFolded;
    refresh();
  }

  function reveal() {
    const top = visible.indexOf(selected) * ROW_HEIGHT;
    if (top >= 0) node.scrollTop = Math.min(top, Math.max(node.scrollTop, top + ROW_HEIGHT - node.clientHeight));
    draw();
  }

  function select(span) {
    if (!span || span === selected) return;
    selected = span;
    node.setAttribute("aria-activedescendant", `span-${span.at}`);
    for (let above = span.parent; above; above = above.parent) above.isFolded = false;
    refresh();
    reveal();
    onSelect(span);
  }

  function onkeydown(event) {
    const move = (by) => select(visible[Math.max(Math.min(visible.indexOf(selected) + by, visible.length - 1), 0)]);
    const action = {
      ArrowDown: () => move(1), PageDown: () => move(10), End: () => move(Infinity),
      ArrowUp: () => move(-1), PageUp: () => move(-10), Home: () => move(-Infinity),
      ArrowRight: () => (selected.isFolded ? fold(selected, false) : selected.isParent && move(1)),
      ArrowLeft: () => (selected.isParent && !selected.isFolded ? fold(selected, true) : select(selected.parent)),
    }[event.key];
    if (action) event.preventDefault();
    action?.();
  }

  new ResizeObserver(reveal).observe(node);
  return {
    node,
    select,
    /** Selects the next of some spans, going round. */
    next: (among) => select(among.find((span) => span.at > selected.at) ?? among[0]),
    /** Shows only these spans and their parents, or with null all. */
    filter(found) {
      matches = found && new Set(found);
      for (const span of spans) span.isFolded = false;
      refresh();
      if (found && !matches.has(selected)) select(found[0]);
      reveal();
    },
  };
}
