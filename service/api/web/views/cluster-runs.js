// Starting, polling and cancelling cluster runs.

import { renderActionButton, renderError } from "../components/feedback.js";
import { createNumberInput, createSelect, readNumber, renderField, renderForm } from "../components/forms.js";
import { renderTable } from "../components/widgets.js";
import { encodePath, fetchJson, sleep } from "../lib/api.js";
import { h, setChildren } from "../lib/dom.js";
import { formatDateTime, formatPercent, formatTitle } from "../lib/format.js";
import { buildRouteHash, navigateTo } from "../lib/routes.js";

const METHOD_LABELS = { "split-kmeans": "Split k-means (recommended)", "tsne-dbscan": "t-SNE and DBSCAN" };

export const isActive = ({ status }) => status === "queued" || status === "running";

export const isDone = ({ status }) => status === "done";

export const listRuns = async (dataset) => (await fetchJson(encodePath`/clusters/${dataset}/runs`)).runs;

/** Return a progress bar that polls `run`, and reloads the clusters view when the run ends. */
export function renderRunProgress(dataset, run, signal) {
  const [progressBar, stageLabel] = [
    h("progress", { "aria-label": "Clustering" }),
    h("span", { role: "status" }),
  ];
  const [outlet, errorOutlet] = [h("div"), h("div")];
  const cancelRun = async () => {
    await fetchJson(encodePath`/clusters/${dataset}/runs/${run.run_id}/cancel`, { method: "POST" });
  };

  async function pollRun() {
    for (let state = run; state && isActive(state) && !signal.aborted;) {
      progressBar.value = state.progress;
      const text =
        state.status === "queued"
          ? "Waiting for a worker"
          : `${formatTitle(state.stage ?? "starting")}, ${formatPercent(state.progress)}`;
      if (stageLabel.textContent !== text) setChildren(stageLabel, text);
      await sleep(0.7);
      try {
        state = (await listRuns(dataset)).find(({ run_id }) => run_id === run.run_id);
        setChildren(errorOutlet);
      } catch (error) {
        // A run survives a restart of the service, so only a 4xx response stops the polling.
        if (error.status >= 400 && error.status < 500) throw error;
        if (!errorOutlet.hasChildNodes()) setChildren(errorOutlet, renderError(error));
      }
    }
    if (!signal.aborted) navigateTo("clusters", { dataset });
  }

  pollRun().catch((error) => setChildren(errorOutlet, renderError(error)));
  return h(
    "div.run-progress",
    h(
      "p.row",
      h("b", "Clustering"),
      progressBar,
      stageLabel,
      renderActionButton("Cancel the run", outlet, "Cancelling", cancelRun),
    ),
    outlet,
    errorOutlet,
  );
}

export function renderRunForm(dataset, signal) {
  const methodSelect = createSelect(Object.entries(METHOD_LABELS));
  const clusterCountInput = createNumberInput({ min: 2, max: 100, step: 1, placeholder: "Automatic" });
  const seedInput = createNumberInput({ min: 0, step: 1, value: 0 });
  methodSelect.onchange = () => (clusterCountInput.disabled = methodSelect.value !== "split-kmeans");
  const startRun = async () => {
    const json = {
      method: methodSelect.value,
      clusters: clusterCountInput.disabled ? null : readNumber(clusterCountInput),
      seed: readNumber(seedInput),
    };
    await fetchJson(encodePath`/clusters/${dataset}`, { json });
    if (!signal.aborted) navigateTo("clusters", { dataset });
  };
  return renderForm(
    { submitLabel: "Find clusters", progressLabel: "Starting", task: startRun },
    h(
      "div.fields",
      renderField("Method", methodSelect),
      renderField("Number of clusters", clusterCountInput),
      renderField("Seed", seedInput),
    ),
  );
}

export function renderRunTable(dataset, runs, selectedRun) {
  const renderRow = ({ run_id, status, method, encoder, created_at, error }) => [
    status === "done" && run_id !== selectedRun?.run_id
      ? h("a", { href: buildRouteHash("clusters", { dataset, run: run_id }) }, formatDateTime(created_at))
      : formatDateTime(created_at),
    method,
    encoder,
    run_id === selectedRun?.run_id ? "Shown above" : [formatTitle(status), error && `: ${error}`],
  ];
  return renderTable(["Started", "Method", "Encoder", "Status"], runs.map(renderRow));
}
