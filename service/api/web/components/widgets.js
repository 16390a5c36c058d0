// UI elements shared by several views.

import { generateId, h } from "../lib/dom.js";
import { formatTitle } from "../lib/format.js";

export const renderBadge = (kind, text = formatTitle(kind)) => h(`span.badge.${kind}`, text);

export const renderButton = (text, onclick, attributes) =>
  h("button", { type: "button", onclick, ...attributes }, text);

export const renderWarnings = (...messages) =>
  [...new Set(messages)].filter(Boolean).map((text) => h("p.warning", text));

export const renderList = (messages) =>
  h(
    "ul",
    messages.map((message) => h("li", message)),
  );

export const renderHeading = (text, description) => [h("h1", text), description && h("p.lead", description)];

export const renderCollapsible = (summary, ...children) => h("details", h("summary", summary), children);

/** Return a badge with the model's `decision`, or with `status` and `reason` if `status` is not "ok". */
export function renderDecisionBadge({ status, reason, decision }) {
  if (reason) return renderBadge(status, formatTitle(`${status}: ${reason}`));
  if (status !== "ok") return renderBadge(status);
  return decision ? renderBadge("flagged") : renderBadge("not_flagged");
}

/** Return a table whose first column holds row headers. A header that starts with "#" marks a numeric column. */
export function renderTable(headers, rows) {
  const getCellClass = (columnIndex) => (headers[columnIndex].startsWith("#") ? ".numeric-cell" : "");
  const headerCells = headers.map((text, columnIndex) =>
    h(`th${getCellClass(columnIndex)}`, { scope: "col" }, text.replace(/^#/, "")),
  );
  const renderCell = (content, columnIndex) =>
    columnIndex ? h(`td${getCellClass(columnIndex)}`, content) : h("th", { scope: "row" }, content);
  return h(
    "div.scroll-container",
    h(
      "table",
      h("thead", h("tr", headerCells)),
      h(
        "tbody",
        rows.map((row) => h("tr", row.map(renderCell))),
      ),
    ),
  );
}

/** Return a `<dl>` of `[name, value]` pairs, omitting those whose value is null or undefined. */
export function renderDescriptionList(pairs) {
  const presentPairs = pairs.filter(([, value]) => value != null);
  return h(
    "dl.description-list",
    presentPairs.map(([name, value]) => [h("dt", name), h("dd", value)]),
  );
}

/** Open and return a modal dialog, which is removed from the document when it closes. */
export function openDialog(name, ...children) {
  const id = generateId();
  const closeButton = renderButton("Close", () => element.close());
  const element = h(
    "dialog",
    { "aria-labelledby": id, onclose: () => element.remove() },
    h("header", h("h2", { id }, name), closeButton),
    children,
  );
  document.body.append(element);
  element.showModal();
  return element;
}
