// The dialog that shows one case's metadata, predictions and history.

import { encodePath, fetchJson } from "../lib/api.js";
import { h } from "../lib/dom.js";
import {
  formatDateTime,
  formatDecimal,
  formatLabel,
  formatModelName,
  formatTitle,
  NO_VALUE,
} from "../lib/format.js";
import { refreshView } from "../lib/routes.js";
import { renderActionButton, renderAsync } from "./feedback.js";
import { renderThumbnail } from "./images.js";
import {
  openDialog,
  renderButton,
  renderDecisionBadge,
  renderDescriptionList,
  renderTable,
  renderWarnings,
} from "./widgets.js";

const MAX_CASE_LINKS = 3;

export function openCaseDialog(dataset, { id, image }) {
  const loadCase = async () =>
    renderCaseDetails(dataset, await fetchJson(encodePath`/datasets/${dataset.name}/cases/${id}`));
  openDialog(image, renderAsync("Loading the case", loadCase));
}

export const renderCaseButton = (dataset, caseItem) =>
  renderButton(caseItem.image, () => openCaseDialog(dataset, caseItem), { class: "link" });

/** Return buttons that open `cases`: thumbnails if the dataset stores them, else up to `MAX_CASE_LINKS` names. */
export function renderTypicalCases(dataset, cases) {
  if (!dataset.keep_thumbnails)
    return h(
      "div.case-links",
      cases.slice(0, MAX_CASE_LINKS).map((caseItem) => renderCaseButton(dataset, caseItem)),
    );
  const renderThumbnailButton = (caseItem) =>
    renderButton(
      renderThumbnail(dataset.name, caseItem.id, caseItem.image),
      () => openCaseDialog(dataset, caseItem),
      {
        title: caseItem.image,
      },
    );
  return h("div.thumbnails", cases.map(renderThumbnailButton));
}

function renderCaseDetails(
  dataset,
  { id, image, patient_id, label, date, attributes, predictions, history },
) {
  const metadataList = renderDescriptionList([
    ["True label", formatLabel(label)],
    ["Patient", patient_id],
    ["Date", date],
    ...Object.entries(attributes).map(([name, group]) => [formatTitle(name), group]),
    ["Case id", id],
  ]);
  const predictionRows = predictions.map((prediction) => [
    formatModelName(`${prediction.model}@${prediction.model_version}`),
    formatDecimal(prediction.score),
    formatDecimal(prediction.threshold),
    renderDecisionBadge(prediction),
  ]);
  const historyRows = history.map((change) => [
    formatTitle(change.field.replace(/^attributes\./, "")),
    ...[change.old, change.new].map((value) =>
      change.field === "label" ? formatLabel(value) : (value ?? NO_VALUE),
    ),
    formatTitle(change.source),
    formatDateTime(change.at),
  ]);
  return [
    h("div.case-summary", metadataList, dataset.keep_thumbnails && renderThumbnail(dataset.name, id, image)),
    predictionRows.length > 0 && [
      h("h3", "Predictions"),
      renderTable(["Model", "#Score", "#Threshold", "Decision"], predictionRows),
    ],
    renderWarnings(...predictions.map((prediction) => prediction.warning)),
    h("h3", "History"),
    historyRows.length
      ? renderTable(["Field", "From", "To", "By", "When"], historyRows)
      : h("p.text-muted", "Nothing has been recorded."),
    renderDeleteButton(dataset, id, image),
  ];
}

function renderDeleteButton(dataset, id, image) {
  const outlet = h("div");
  const deleteCase = async () => {
    if (!confirm(`Delete ${image} permanently, with its predictions, history and rows in audits?`)) return;
    await fetchJson(encodePath`/datasets/${dataset.name}/cases/${id}`, { method: "DELETE" });
    refreshView();
  };
  return [h("p", renderActionButton("Delete this case", outlet, "Deleting", deleteCase)), outlet];
}
