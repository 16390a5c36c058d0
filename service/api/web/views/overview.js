// The landing view: the latest audit, its dataset's map, and links to the main tasks.

import { renderReportLink } from "../components/downloads.js";
import { renderAsync, renderError } from "../components/feedback.js";
import { loadBrief, renderAuditHeading, renderVerdicts } from "../components/verdicts.js";
import { renderHeading } from "../components/widgets.js";
import { encodePath, fetchJson } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { buildRouteHash } from "../lib/routes.js";
import { ClusterMap } from "../map/map.js";
import { isDone, listRuns } from "./cluster-runs.js";
import { loadDataset } from "./dataset.js";

const QUICK_LINKS = [
  ["photographs", "Score photographs", "Drop retina images to see each one's score and heat map."],
  [
    "audit-table",
    "Audit a table of scores",
    "Any model's scores and true labels, from a CSV file or a workbook.",
  ],
  ["datasets", "Open a data set", "Add labels, audit what is stored, and explore its clusters."],
];

const renderQuickLinks = () =>
  h(
    "div.quick-links",
    QUICK_LINKS.map(([view, name, description]) =>
      h("a", { href: buildRouteHash(view) }, h("b", name), h("span", description)),
    ),
  );

const renderWelcome = (...content) => [
  renderHeading(
    "Does the model work equally well for everyone?",
    "FairFundus says who is worse off, by how much, and how sure that is.",
  ),
  renderQuickLinks(),
  content,
];

export async function renderOverviewView() {
  let latestAudit;
  try {
    [latestAudit] = (await fetchJson("/audits", { query: { limit: 1 } })).items;
  } catch (error) {
    return renderWelcome(renderError(error));
  }
  if (!latestAudit)
    return renderWelcome(h("p.text-muted", "There is no audit yet. The latest one will show here."));

  const [brief, map] = await Promise.all([
    loadBrief(latestAudit.id),
    renderMapPanel(latestAudit.dataset).catch(renderError),
  ]);
  const links = h(
    "div.row.actions",
    renderReportLink("Open the report", { audit: latestAudit.id }),
    h("a.button", { href: buildRouteHash("audit", { id: latestAudit.id }) }, "Groups and files"),
  );
  return [
    renderAuditHeading(brief),
    h("div.overview", h("div", renderVerdicts(brief, { detailed: false }), links), map),
    renderQuickLinks(),
  ];
}

async function renderMapPanel(name) {
  if (!name) return null;
  // An audit of uploaded scores may have a dataset name that does not exist in the store.
  const runs = await listRuns(name).catch((error) => (error.status === 404 ? [] : Promise.reject(error)));
  if (!runs.some(isDone)) return null;
  const loadMap = async () => {
    const [dataset, points] = await Promise.all([
      loadDataset(name),
      fetchJson(encodePath`/clusters/${name}/map`),
    ]);
    return new ClusterMap(dataset, points).element;
  };
  return h(
    "aside",
    h("h2", "Proxy groups"),
    h(
      "p.text-muted",
      "Images that look alike lie together. ",
      h("a", { href: buildRouteHash("clusters", { dataset: name }) }, "Explore the clusters"),
    ),
    renderAsync("Loading the map", loadMap),
  );
}
