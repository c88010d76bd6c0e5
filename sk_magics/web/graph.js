// A plan's steps as a graph. Each edge is labelled with the parameter that it feeds and the value that it carries.

const STATE_WORDS = { stale: "out of date", paused: "waits for approval", running: "running…" };

function planGraph(plan, selected, onSelect) {
  const terminal = (name) => ({ name, width: Math.min(28 + 7.3 * name.length, 184), height: 24 });
  const inputs = plan.inputs.map(terminal);
  const steps = plan.steps.map((step, at) => ({ name: step.id, step, at, width: 184, height: 46 }));
  const result = terminal("result");
  const named = new Map([...inputs, ...steps].map((node) => [node.name, node]));
  const links = [
    ...steps.flatMap((to) => to.step.fields.flatMap(({ name, needs }) => needs.map((need) => ({ from: named.get(need), to, name })))),
    ...plan.output.map((need) => ({ from: named.get(need), to: result })),
  ].filter((edge) => edge.from);
  const nodes = [...inputs, ...steps, ...(links.some((edge) => edge.to === result) ? [result] : [])];
  const { edges, width, height } = layOut(nodes, links);
  const carried = (edge) => Object.hasOwn(plan.previews, edge.from.name) && plan.previews[edge.from.name];
  const box = (item) => `left:${item.x - item.width / 2}px;top:${item.y - item.height / 2}px;width:${item.width}px;height:${item.height}px`;

  function label(edge) {
    const value = carried(edge) || edge.from.name;
    return h(".edge-label", { style: box(edge.points.at(-2)), title: `${edge.name} = ${value}` },
      h("span", {}, h("span.muted", {}, `${edge.name} = `), value));
  }

  function onkeydown(event) {
    const by = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 }[event.key];
    if (!by || !steps[selected + by]) return;
    event.preventDefault();
    event.currentTarget.querySelector(`[data-key="step ${selected + by}"]`).focus();
    onSelect(selected + by);
  }

  return h(".graph", { style: `width:${width}px;height:${height}px`, role: "group", "aria-label": "Steps", onkeydown },
    h("svg.edges", { width, height }, edges.map((edge) => h(`path.${carried(edge) ? "carrying" : ""}`, { d: curve(edge.points) }))),
    edges.filter((edge) => edge.name).map(label),
    nodes.map((node) => node.step
      ? stepNode(node.step, { style: box(node), "data-key": `step ${node.at}`, "aria-pressed": node.at === selected, onclick: () => onSelect(node.at) })
      : h(".terminal", { style: box(node) }, node.name)));
}

function stepNode(step, attributes) {
  const state = step.has_problem ? "problem" : step.state;
  const waiting = step.confirm && state === "pending" ? "needs approval" : state;
  const note = state === "done" && step.span ? duration(step.span.seconds) : (STATE_WORDS[state] ?? waiting);
  return h(`button.node.${state}`, { ...attributes, title: step.function },
    badge(state),
    h("span.words", {}, h("b", {}, step.function), h("span.muted.small", {}, `${step.id} · ${note}`)),
    step.confirm && h("span.lock", { title: "Runs only after approval" }, icon("lock")));
}

/** A path that runs straight through each layer, bends between them, and ends in an arrowhead. */
function curve([from, ...rest]) {
  const to = rest.at(-1);
  let [x, y] = [from.x, from.y + from.height / 2];
  let path = `M${x} ${y}`;
  for (const point of rest) {
    const top = point.y - (point === to ? to.height : point.rowHeight) / 2;
    const next = point === to ? to.x + Math.max(Math.min(x - to.x, to.width / 3), -to.width / 3) : point.x;
    const end = point === to ? top - 5 : top;
    path += `C${x} ${(y + end) / 2} ${next} ${(y + end) / 2} ${next} ${end}`;
    [x, y] = [next, point === to ? top - 1 : top + point.rowHeight];
    path += `V${y}`;
  }
  return `${path}m-3.5 -4l3.5 4l3.5 -4`;
}
