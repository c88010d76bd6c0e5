// The skill browser: a list to search, and a form for the chosen function.

export default widget((frame, call, watch) => {
  const [list, detail, tally] = [h(".list", { role: "group", "aria-label": "Functions", onkeydown }), h(".detail"), h("span.muted.small", { role: "status" })];
  const box = h("input", {
    type: "search", placeholder: "Search names and descriptions", "aria-label": "Search the functions",
    oninput: debounced(() => call("search", box.value)),
  });
  const [typedByName, memory] = [new Map(), {}];
  let [drawn, onStreamed] = [null, null];

  function onkeydown(event) {
    const items = [...list.querySelectorAll("button")];
    const next = items[items.indexOf(event.target) + { ArrowDown: 1, ArrowUp: -1 }[event.key]];
    if (next) event.preventDefault();
    next?.focus();
    next?.click();
  }

  function listing({ listed, count, chosen }) {
    const item = ([skill, name, kind, description]) => {
      const isChosen = `${skill}.${name}` === chosen.name;
      return h("button.item", { "data-key": `${skill}.${name}`, "aria-pressed": isChosen, tabindex: isChosen ? 0 : -1, onclick: () => call("select", `${skill}.${name}`) },
        badge(kind), h("span.words", {}, h("b", {}, name), h("span.muted.small", {}, description)));
    };
    const skills = [...new Set(listed.map(([skill]) => skill))];
    return [
      skills.map((skill) => [h("h4", {}, skill), listed.filter(([each]) => each === skill).map(item)]),
      count > listed.length && h("h4", {}, `Search to see ${number(count - listed.length)} more`),
    ];
  }

  function trial({ name, fields, template, confirm }) {
    if (!typedByName.has(name)) typedByName.set(name, {});
    const [typed, prompt, outcome] = [typedByName.get(name), h("div"), h("div", { role: "status" })];
    const preview = () => template !== null && call("preview", name, typed).then(
      ({ messages, inserted }) => fill(prompt, section("Prompt", promptView(messages, inserted))),
      (error) => fill(prompt, section("Prompt", h(".muted", {}, error.message))));
    const previewSoon = debounced(preview);

    async function run() {
      if (onStreamed) return;
      onStreamed = (text) => text && fill(outcome, section("Result", textBox(text)));
      fill(outcome, section("Result", h(".muted", {}, "Running…")));
      try {
        const { value, seconds, usage, python } = await call("call", name, typed);
        fill(outcome, section("Result", textBox(value), h(".muted.small", {}, figures(seconds, usage))), section("As Python", textBox(python)));
      } catch (error) {
        fill(outcome, section("Result", errorBox(error.message)));
      }
      onStreamed = null;
    }

    const input = (field) => fieldInput(field, Object.hasOwn(typed, field.name) ? typed[field.name] : "", (text) => {
      typed[field.name] = text;
      previewSoon();
    });
    preview();
    return [
      form(run, fields.map((field) => fieldView(field, input(field))),
        button(confirm ? "Approve and run" : "Run", { type: "submit", look: "primary", glyph: "run", title: "Ctrl+Enter" })),
      prompt, outcome,
    ];
  }

  const functionView = (chosen) => [
    h(".heading", {},
      h(".line", {}, badge(chosen.kind), h("b.name", {}, chosen.name), pill(chosen.kind), chosen.confirm && pill("needs approval", "paused")),
      h(".muted", {}, chosen.description)),
    tabs({
      Try: () => trial(chosen),
      "As the model sees it": () => textBox(chosen.tool),
      Template: chosen.template !== null && (() => textBox(chosen.template)),
    }, memory),
  ];

  fill(frame, h("header", {}, h("b", {}, "Skills"), box, tally), h(".browser", {}, list, detail), activityLine(watch));
  watch("streamed", (text) => onStreamed?.(text));
  watch("state", (text) => {
    const state = JSON.parse(text);
    const none = state.search ? "No function matches." : "No function is registered yet. Define one with %%skfunction or %%sknative.";
    if (drawn === null) box.value = state.search;
    fill(tally, counted(state.count, "function"));
    fill(list, listing(state));
    if (JSON.stringify(state.chosen) !== drawn) fill(detail, state.chosen ? functionView(state.chosen) : h(".heading.muted", {}, none));
    drawn = JSON.stringify(state.chosen);
  });
});
