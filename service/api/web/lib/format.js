// Display formatting of numbers, dates and API codes.

export const NO_VALUE = "–";

export const formatInteger = (value) => value?.toLocaleString("en") ?? NO_VALUE;
export const formatCount = (value, noun) => `${formatInteger(value)} ${noun}${value === 1 ? "" : "s"}`;
export const formatDecimal = (value, digits = 3) => value?.toFixed(digits) ?? NO_VALUE;
export const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;
export const formatDateTime = (isoTimestamp) =>
  new Date(isoTimestamp).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

/** Convert snake case to sentence case: "marital_status" becomes "Marital status". */
export const formatTitle = (name) =>
  name.replaceAll("_", " ").replace(/^./u, (firstLetter) => firstLetter.toUpperCase());

export const formatLabel = (label) => ["No glaucoma", "Glaucoma"][label] ?? NO_VALUE;
export const formatCluster = (cluster) => (cluster < 0 ? "In no cluster" : `Cluster ${cluster}`);
export const formatAuditKind = (kind) =>
  ({ audit: "Audit", comparison: "Comparison", series: "Audit over time" })[kind];

/** Format `name@version` as "name (version)", with the version truncated to 8 characters. */
export const formatModelName = (fullName) => fullName.replace(/@([^@]{1,8})[^@]*$/, " ($1)");
