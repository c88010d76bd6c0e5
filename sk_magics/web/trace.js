// The trace widget: the explorer, with a choice of run and exports.

export default widget((frame, call, watch) => {
  const [summary, body, trouble] = [h("span.line.grow"), h("div"), h("div")];
  const complain = (error) => fill(trouble, errorBox(error.message));
  const runs = h("select", { "aria-label": "Run", onchange: () => call("switch", Number(runs.value)).catch(complain) });

  async function save(suffix) {
    const href = URL.createObjectURL(new Blob([await call("export", suffix)]));
    h("a", { href, download: `trace.${suffix}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  }
  const exports = ["html", "json"].map((suffix) => button(suffix.toUpperCase(), {
    glyph: "download", title: `trace.to_${suffix}(path)`, onclick: () => save(suffix).catch(complain),
  }));

  fill(frame, h("header", {}, h("b", {}, "Trace"), runs, summary, exports), trouble, body);
  watch("state", (text) => {
    const state = JSON.parse(text);
    fill(runs, state.runs.map(([run, name, failed]) => h("option", { value: run }, run && `${run} · `, name, failed && " ✗")));
    runs.value = state.number;
  });
  watch("outline", (text) => {
    if (!text) return;
    const outline = JSON.parse(text);
    fill(trouble);
    fill(summary, totals(outline));
    fill(body, explorer(outline, { detail: async (at) => [await call("select", at), 0], search: (words) => call("search", words) }));
  });
});
