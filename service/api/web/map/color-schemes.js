// The map's color schemes. Each has `categories`, which are named markers, and `getCategoryIndex(point)`.

import { formatCluster, formatDecimal, formatLabel, formatTitle } from "../lib/format.js";
import { getMarker, UNKNOWN_MARKER } from "./markers.js";

// Lightness decreases monotonically, so the order is readable with any color vision deficiency.
const SCORE_COLORS = ["#e8c93a", "#8cc269", "#2fa08b", "#2c6a96", "#33246b"];

const createUnknownCategory = (name) => ({ name, ...UNKNOWN_MARKER, isBackground: true });

export function buildColorSchemes(points) {
  const hasScores = points.score.some((score) => score !== null);
  const hasLabels = points.label.some((label) => label !== null);
  return [
    buildClusterScheme(points),
    hasScores && buildScoreScheme(points),
    hasScores && hasLabels && buildErrorScheme(points),
    hasLabels && buildGroupScheme("True label", [0, 1].map(formatLabel), points.label, "No label"),
    ...Object.entries(points.attributes).map(([name, { groups, codes }]) =>
      buildGroupScheme(formatTitle(name), groups, codes),
    ),
  ].filter(Boolean);
}

export function buildSliceScheme(points, ids) {
  const sliceIds = new Set(ids);
  return {
    name: "Hidden failure",
    categories: [
      { name: "In the slice", color: "#d55e00", shape: "triangle" },
      createUnknownCategory("Outside it"),
    ],
    getCategoryIndex: (point) => (sliceIds.has(points.id[point]) ? 0 : 1),
  };
}

export const getClusterMarker = (cluster) => (cluster < 0 ? UNKNOWN_MARKER : getMarker(cluster));

function buildClusterScheme({ cluster }) {
  const maxCluster = cluster.reduce((maximum, value) => Math.max(maximum, value), -1);
  const names = Array.from({ length: maxCluster + 1 }, (_, clusterId) => formatCluster(clusterId));
  return buildGroupScheme("Cluster", names, cluster, formatCluster(-1));
}

function buildGroupScheme(name, groups, codes, missingLabel = "Not recorded") {
  return {
    name,
    categories: [
      ...groups.map((group, index) => ({ name: group, ...getMarker(index) })),
      createUnknownCategory(missingLabel),
    ],
    getCategoryIndex: (point) => ((codes[point] ?? -1) < 0 ? groups.length : codes[point]),
  };
}

function buildScoreScheme({ score, model }) {
  const sortedScores = Float64Array.from(score.filter((value) => value !== null)).sort();
  const edges = SCORE_COLORS.map(
    (_, index) => sortedScores[Math.floor((index * sortedScores.length) / SCORE_COLORS.length)],
  );
  const formatBand = (index) =>
    `${formatDecimal(edges[index])} to ${formatDecimal(edges[index + 1] ?? sortedScores.at(-1))}`;
  return {
    name: "Score",
    note: `Scores by ${model}, in five bands of about equally many cases.`,
    usesScores: true,
    categories: [
      ...SCORE_COLORS.map((color, index) => ({ name: formatBand(index), color, shape: "disc" })),
      createUnknownCategory("No score"),
    ],
    getCategoryIndex: (point) =>
      score[point] === null ? SCORE_COLORS.length : edges.findLastIndex((edge) => edge <= score[point]),
  };
}

function buildErrorScheme({ decision, status, label, threshold, model }) {
  const thresholdText = threshold === null ? "one for each group" : formatDecimal(threshold);
  return {
    name: "Error",
    note: `Errors, drawn on top, at the threshold of ${model}: ${thresholdText}. An audit may use another.`,
    usesScores: true,
    categories: [
      { name: "Missed disease", color: "#d55e00", shape: "triangle" },
      { name: "False alarm", color: "#5b4a9e", shape: "square" },
      { name: "Right", color: "#9fcfee", shape: "disc", isBackground: true },
      { name: "No decision", color: "#1c2530", shape: "diamond" },
      createUnknownCategory("No label or no score"),
    ],
    getCategoryIndex(point) {
      if (status[point] !== null && status[point] !== "ok") return 3;
      if (decision[point] === null || label[point] === null) return 4;
      const isFlagged = decision[point];
      if (isFlagged === (label[point] === 1)) return 2;
      return isFlagged ? 1 : 0;
    },
  };
}
