// The list of datasets.

import { createDatasetInput, renderField, renderForm } from "../components/forms.js";
import { renderPaginatedList } from "../components/pagination.js";
import { renderCollapsible, renderHeading, renderTable } from "../components/widgets.js";
import { encodePath, fetchJson } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { formatInteger, formatModelName, NO_VALUE } from "../lib/format.js";
import { buildRouteHash, navigateTo } from "../lib/routes.js";

export async function renderDatasetListView(_, signal) {
  const renderRow = ({ name, cases, labelled, patients, models }) => [
    h("a", { href: buildRouteHash("cases", { dataset: name }) }, name),
    ...[cases, labelled, patients].map(formatInteger),
    models.map(formatModelName).join(", ") || NO_VALUE,
  ];
  const listing = await renderPaginatedList("/datasets", {}, (datasets) =>
    datasets.length
      ? renderTable(["Name", "#Cases", "#Labelled", "#Patients", "Scored by"], datasets.map(renderRow))
      : h(
          "p.text-muted",
          "There is no data set yet. ",
          h("a", { href: buildRouteHash("photographs") }, "Score some photographs"),
          " to start one.",
        ),
  );
  const nameInput = createDatasetInput({ required: true });
  const createDataset = async () => {
    const dataset = await fetchJson(encodePath`/datasets/${nameInput.value}`, { method: "PUT", json: {} });
    if (!signal.aborted) navigateTo("options", { dataset: dataset.name });
  };
  return [
    renderHeading("Data sets", "A data set holds cases: each image's name, scores, label and attributes."),
    listing,
    renderCollapsible(
      "New data set",
      renderForm(
        { submitLabel: "Create", progressLabel: "Creating", task: createDataset },
        h("div.fields", renderField("Name", nameInput)),
      ),
    ),
  ];
}
