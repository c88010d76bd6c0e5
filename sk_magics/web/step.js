// The selected step: its arguments, which can be edited, its result and its trace.

/** `memory.drafts` holds the edits that are not applied yet. `act` applies them, and then runs an action. */
function stepView(plan, at, memory, call, act) {
  const step = plan.steps[at];
  const names = [...plan.inputs, ...plan.steps.map((each) => each.id)].filter((name) => name !== step.id);
  const apply = button("Apply", { type: "submit", look: "primary", title: "plan.edit(step, name=value)" });
  apply.hidden = !Object.keys(memory.drafts).length;

  function editor(field) {
    const holder = h("div");
    const current = () => (Object.hasOwn(memory.drafts, field.name) ? memory.drafts[field.name] : field);
    function change(source, text) {
      memory.drafts[field.name] = { source, text };
      apply.hidden = false;
    }
    function onchange({ target: { value } }) {
      if (value.startsWith("$")) change("ref", value.slice(1));
      else change(value, value === field.source ? field.text : "");
      draw();
    }
    function draw() {
      const { source, text } = current();
      const chosen = source === "ref" ? `$${text}` : source;
      const sources = new Set(["value", ...names.map((name) => `$${name}`), "json", chosen]);
      const options = [...sources].map((value) => h("option", { value, selected: value === chosen }, value === "json" ? "JSON" : value));
      const input = source === "ref"
        ? h(".carried.muted", {}, Object.hasOwn(plan.previews, text) ? plan.previews[text] : "no value yet")
        : fieldInput(source === "json" ? { ...field, choices: null } : field, text, (typed) => change(source, typed));
      fill(holder, fieldView(field, h("select.source", { "aria-label": `Source of ${field.name}`, "data-key": `source ${field.name}`, onchange }, options), input));
    }
    draw();
    return holder;
  }

  const rerun = button("Re-run from here", {
    glyph: "stale", title: "plan.rerun(step)", onclick: () => act(() => call("rerun", at)),
  });
  const overview = () => [
    step.error && errorBox(step.error),
    form(() => act(() => {}), step.fields.map(editor), h(".line", {}, apply, rerun)),
    step.value !== null && section(step.state === "stale" ? "Result, out of date" : "Result", textBox(step.value)),
  ];

  function trace() {
    const holder = h("div", {}, h(".muted", {}, "Waiting for the kernel…"));
    const source = { detail: async (span) => [await call("detail", at, span), 0], search: (text) => call("search", at, text) };
    call("outline", at).then((outline) => fill(holder, explorer(outline, source)), (error) => fill(holder, errorBox(error.message)));
    return holder;
  }

  return [
    h(".heading", {},
      h(".line", {}, h("b.name", {}, `${step.id} = ${step.function}`), pill(STATE_WORDS[step.state] ?? step.state, step.state)),
      step.description && h(".muted", {}, step.description),
      step.span && h(".muted.small", {}, figures(step.span.seconds, step.span.usage))),
    tabs({ Details: overview, Trace: step.span && trace }, memory),
  ];
}
