// The list of stored audits, and the view of one audit.

import { renderAuditDownloads } from "../components/downloads.js";
import { renderSuccess } from "../components/feedback.js";
import { renderPaginatedList } from "../components/pagination.js";
import { loadBrief, renderAuditHeading, renderVerdicts } from "../components/verdicts.js";
import { renderBadge, renderHeading, renderTable } from "../components/widgets.js";
import { h } from "../lib/dom.js";
import { formatAuditKind, formatDateTime, formatTitle, NO_VALUE } from "../lib/format.js";
import { buildRouteHash } from "../lib/routes.js";

export async function renderAuditListView() {
  return [
    renderHeading("Audits", "An audit is a frozen record: it reads the same after labels change."),
    h(
      "div.row.actions",
      h("a.button.primary", { href: buildRouteHash("audit-table") }, "Audit a table of scores"),
      h("a.button", { href: buildRouteHash("datasets") }, "Audit a data set"),
    ),
    await renderAuditList(),
  ];
}

const describeExternalOrigin = ({ source_file, dataset }) =>
  [source_file, dataset && `filed under ${dataset}`].filter(Boolean).join(", ");

export function renderAuditList(dataset) {
  const renderRow = (audit) => [
    h(
      "a",
      { href: buildRouteHash("audit", { id: audit.id }) },
      `${formatAuditKind(audit.kind)}, ${formatDateTime(audit.created_at)}`,
    ),
    audit.external ? ["Outside scores", h("small", describeExternalOrigin(audit))] : audit.dataset,
    audit.models.join(" and ") || NO_VALUE,
    [audit.attributes.map(formatTitle).join(", ") || NO_VALUE, audit.filters && h("small", audit.filters)],
    audit.verdict ? renderBadge(audit.verdict) : NO_VALUE,
  ];
  return renderPaginatedList("/audits", { dataset }, (audits) =>
    audits.length
      ? h(
          "div.audit-list",
          renderTable(["Result", "Cases", "Model", "Compared by", "Verdict"], audits.map(renderRow)),
        )
      : h("p.text-muted", "There is no audit yet."),
  );
}

export async function renderAuditView({ id, unchanged }) {
  const brief = await loadBrief(id);
  return h(
    "div.narrow-layout",
    renderAuditHeading(brief),
    unchanged &&
      renderSuccess(
        `Unchanged since ${formatDateTime(brief.created_at)}: the same cases and settings give this stored result.`,
      ),
    renderAuditDownloads(id),
    renderVerdicts(brief, { detailed: true }),
  );
}
