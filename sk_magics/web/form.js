// The fields of a form, made from a function's parameters.

/** A list where the parameter has few values, and else a box that grows with its text. */
function fieldInput(field, text, onInput) {
  const shared = { "aria-label": field.name, "data-key": `field ${field.name}`, oninput: (event) => onInput(event.target.value) };
  const placeholder = field.preview ?? field.default;
  if (!field.choices) return h("textarea", { ...shared, rows: 1, placeholder, spellcheck: "false", value: text });
  const choices = [...new Set([text, ...field.choices])];
  return h("select", shared, choices.map((value) => h("option", { value, selected: value === text }, value || placeholder)));
}

function fieldView(field, ...controls) {
  return h(".field", {},
    h(".label", {}, h("b", {}, field.name), h("span.muted", {}, " ", String(field.type), field.default !== null && " optional")),
    h(".controls", {}, controls),
    field.description && h(".muted.small", {}, field.description));
}

/** A form that Ctrl+Enter submits too. */
function form(onSubmit, ...children) {
  function submit(event) {
    event.preventDefault();
    event.stopPropagation();
    onSubmit();
  }
  return h("form", { onsubmit: submit, onkeydown: (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && submit(event) }, children);
}
