// The link between a widget's front end and its Python side.

// The static view is for when there is no widget.
const HIDE_SAVED = `:is(.jp-OutputArea-child, .output_area, .output_container):has(.sk-live) ~ :has(.sk-saved) { display: none }`;

/** An anywidget module. `draw` gets the frame, `call(action, ...arguments)`, and `watch(trait, listener)`. */
function widget(draw) {
  function render({ model, el }) {
    const [waiting, listeners] = [new Map(), []];
    function listen(event, listener) {
      model.on(event, listener);
      listeners.push([event, listener]);
    }
    listen("msg:custom", ({ id, reply }) => {
      waiting.get(id)?.(JSON.parse(reply));
      waiting.delete(id);
    });
    const call = (action, ...values) => new Promise((resolve, reject) => {
      const id = Math.random();
      waiting.set(id, ({ value, error }) => (error === undefined ? resolve(value) : reject(new Error(error))));
      model.send({ id, action, arguments: values });
    });
    function watch(trait, listener) {
      listen(`change:${trait}`, () => listener(model.get(trait)));
      listener(model.get(trait));
    }
    const host = h(".sk-live");
    el.append(h("style", {}, HIDE_SAVED), host);
    draw(mount(host), call, watch);
    return () => listeners.forEach((pair) => model.off(...pair));
  }
  return { render };
}

/** A line that tells what Python is busy with, such as starting a model. */
function activityLine(watch) {
  const line = h(".activity.muted.small", { role: "status" });
  watch("activity", (text) => fill(line, text));
  return line;
}
