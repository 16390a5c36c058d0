// The form for a dataset's options.

import { renderSuccess } from "../components/feedback.js";
import { createCheckbox, renderCheckboxLabel, renderForm } from "../components/forms.js";
import { encodePath, fetchJson } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { buildRouteHash } from "../lib/routes.js";
import { loadDataset, renderDatasetHeading } from "./dataset.js";

export async function renderOptionsView({ dataset: name }) {
  const dataset = await loadDataset(name);
  const [scopeCheckbox, thumbnailsCheckbox] = [
    createCheckbox(dataset.scope_check),
    createCheckbox(dataset.keep_thumbnails),
  ];
  const saveOptions = async () => {
    const deletesThumbnails = dataset.keep_thumbnails && !thumbnailsCheckbox.checked;
    if (
      deletesThumbnails &&
      !confirm("Delete every thumbnail of this data set? Only uploading the images again brings them back.")
    ) {
      return null;
    }
    // Only changed options are sent, because someone else may have set the others since this view loaded.
    const checkboxes = Object.entries({ scope_check: scopeCheckbox, keep_thumbnails: thumbnailsCheckbox });
    const changed = checkboxes.filter(([option, { checked }]) => checked !== dataset[option]);
    const json = Object.fromEntries(changed.map(([option, { checked }]) => [option, checked]));
    Object.assign(dataset, await fetchJson(encodePath`/datasets/${name}`, { method: "PUT", json }));
    for (const [option, checkbox] of checkboxes) checkbox.checked = dataset[option];
    return renderSuccess(
      "Saved. ",
      h("a", { href: buildRouteHash("photographs", { dataset: name }) }, "Add photographs"),
    );
  };
  return [
    renderDatasetHeading(dataset),
    renderForm(
      { submitLabel: "Save the options", progressLabel: "Saving", task: saveOptions },
      renderCheckboxLabel(
        scopeCheckbox,
        "Give no score to an image that is no retina photograph",
        "This also applies to earlier predictions.",
      ),
      renderCheckboxLabel(
        thumbnailsCheckbox,
        "Keep a thumbnail of each image",
        "A cluster can then show its typical images. It applies to later uploads, and turning it off deletes them all. " +
          "A retina image can identify a patient.",
      ),
    ),
  ];
}
