// Labelled controls, and forms that show their own progress and errors.

import { generateId, h, setChildren } from "../lib/dom.js";
import { runAction } from "./feedback.js";

export function renderField(label, control, hint) {
  control.id = generateId();
  const hintElement = hint && h("small", { id: generateId() }, hint);
  if (hintElement) control.setAttribute("aria-describedby", hintElement.id);
  return h("div.field", h("label", { for: control.id }, label), control, hintElement);
}

export const createInput = (attributes = {}) => h("input", { autocomplete: "off", ...attributes });

export const createNumberInput = (attributes) => createInput({ type: "number", step: "any", ...attributes });

export const readNumber = (control) => (control.value === "" ? null : control.valueAsNumber);

export const createCheckbox = (checked = false) => createInput({ type: "checkbox", checked });

export const renderCheckboxLabel = (checkbox, label, hint) =>
  h("label.checkbox-label", checkbox, h("span", label, hint && h("small", hint)));

/** Return an `<option>` for each `[value, text]` pair of `choices`. */
export const renderOptions = (choices, selectedValue) =>
  choices.map(([value, text]) => h("option", { value, selected: value === selectedValue }, text));

export const createSelect = (choices, selectedValue) => h("select", renderOptions(choices, selectedValue));

/** Return a `<datalist>` for inputs whose `list` is `id`. The caller inserts `element` into the document. */
export function createSuggestions() {
  const element = h("datalist", { id: generateId() });
  const setValues = (values) =>
    setChildren(
      element,
      [...new Set(values)].map((value) => h("option", { value })),
    );
  return { id: element.id, element, setValues };
}

export const createDatasetInput = (attributes) =>
  createInput({
    maxlength: 100,
    pattern: "(?!\\.\\.?$)[^\\s\\/\\\\]([^\\/\\\\]*[^\\s\\/\\\\])?",
    title: "A name with no slash, and no space at either end",
    ...attributes,
  });

/** Return a form that runs `task` on submit, and shows its result below the submit button. */
export function renderForm({ submitLabel, progressLabel, task, secondary = false }, ...children) {
  const outlet = h("div");
  const button = h(secondary ? "button" : "button.primary", submitLabel);
  const onsubmit = (event) => {
    event.preventDefault();
    runAction(button, outlet, progressLabel, task);
  };
  const element = h("form", { onsubmit }, children, h("p.row", button), outlet);
  element.addEventListener("invalid", expandParentDetails, { capture: true });
  return element;
}

// The browser cannot report an invalid field in a closed `<details>`, and would silently block submission.
function expandParentDetails({ target }) {
  target.closest("details")?.setAttribute("open", "");
}
