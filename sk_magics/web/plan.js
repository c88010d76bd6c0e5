// The plan widget: buttons, the graph, and the selected step.

export default widget((frame, call, watch) => {
  const [header, banners, canvas, detail, footer] = [h("header"), h(".banners"), h(".canvas"), h(".detail"), h(".footer")];
  const memory = { drafts: {} };
  let [plan, selected, drawnStep, isBusy, trouble, python] = [null, 0, "", false, "", ""];

  /** Typed edits are applied first, except before an approval, which is for the arguments that its banner shows. */
  async function act(action, isAnswer = false) {
    if (isBusy) return fill(banners, errorBox("The plan is busy. Try again when it has stopped."));
    [isBusy, trouble, python] = [true, "", ""];
    draw();
    await (isAnswer ? action() : applyDrafts().then(action)).catch((error) => (trouble = error.message));
    [isBusy, drawnStep] = [false, ""];
    draw();
  }

  async function applyDrafts() {
    if (Object.keys(memory.drafts).length) await call("edit", selected, memory.drafts);
    memory.drafts = {};
  }

  async function copy() {
    python = await call("python");
    navigator.clipboard?.writeText(python).catch(() => {}); // the code is shown too, for where that is not allowed
  }

  function select(at) {
    if (at !== selected) memory.drafts = {};
    selected = at;
    call("select", at);
    draw();
  }

  function approval({ function: name, arguments: values }) {
    const reason = h("input", { placeholder: "Reason for denying (optional)", "aria-label": "Reason for denying", "data-key": "reason" });
    return h(".note.paused", { role: "alert" },
      h(".line", {}, icon("lock"), h("span", {}, h("b", {}, name), " waits for your approval")),
      pairs(Object.entries(values)),
      h(".line", {},
        button("Approve", { look: "primary", title: "plan.approve()", onclick: () => act(() => call("approve"), true) }),
        button("Deny", { title: "plan.deny(reason)", onclick: () => act(() => call("deny", reason.value), true) }),
        reason));
  }

  function draw() {
    const isRunning = isBusy || plan.steps.some((step) => step.state === "running");
    const cannotRun = isRunning || plan.result !== null || plan.problems.length > 0;
    // aria-disabled, unlike disabled, lets a button keep the keyboard's focus.
    const runner = (action) => ({ "aria-disabled": cannotRun, title: `plan.${action}()`, onclick: () => cannotRun || act(() => call(action)) });
    frame.setAttribute("aria-busy", isRunning);
    fill(header,
      h(".goal.grow", {}, h("b", {}, "Plan"), " ", plan.goal, h(".muted.small", {}, plan.standing, plan.left_out && `; the last ${number(plan.left_out)} are not drawn`)),
      h(".line", {},
        button("Run", { look: "primary", glyph: "run", ...runner("run") }),
        button("Step", { glyph: "step", ...runner("step") }),
        button("Copy as Python", { glyph: "copy", title: "plan.to_python()", onclick: () => act(copy) })));
    fill(banners, trouble && errorBox(trouble), plan.problems.map(errorBox), plan.pending && !isRunning && approval(plan.pending));
    fill(canvas, plan.steps.length && planGraph(plan, selected, select));
    fill(footer, python && section("As Python", textBox(python)), plan.result !== null && section("Result of the plan", textBox(plan.result)));
    // The pane is left alone while its step is unchanged, so that typing in it is not disturbed.
    const step = plan.steps[selected];
    const wanted = JSON.stringify([selected, step, step?.fields.flatMap((field) => field.needs).map((name) => plan.previews[name])]);
    if (wanted !== drawnStep) fill(detail, step && stepView(plan, selected, memory, call, act));
    drawnStep = wanted;
  }

  fill(frame, header, banners, h(".plan", {}, canvas, detail), footer, activityLine(watch));
  watch("state", (text) => {
    const next = JSON.parse(text);
    if ((next.selected !== plan?.selected && next.selected !== selected) || !next.steps[selected]) [selected, memory.drafts] = [next.selected, {}];
    plan = next;
    draw();
  });
});
