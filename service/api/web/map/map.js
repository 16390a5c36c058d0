// The cluster map with its controls, its legend and the selected case's tooltip.

import { openCaseDialog } from "../components/case-dialog.js";
import { createSelect, renderField } from "../components/forms.js";
import {
  renderButton,
  renderCollapsible,
  renderDescriptionList,
  renderWarnings,
} from "../components/widgets.js";
import { generateId, h, setChildren } from "../lib/dom.js";
import { formatCluster, formatDecimal, formatInteger, formatLabel, formatTitle } from "../lib/format.js";
import { buildColorSchemes } from "./color-schemes.js";
import { renderSwatch } from "./markers.js";
import {
  bindKeyboardNavigation,
  bindPointerNavigation,
  KEYBOARD_HELP,
  POINTER_HELP,
  ZOOM_STEP,
} from "./navigation.js";
import { Plot } from "./plot.js";

export class ClusterMap {
  selectedPoint = null;
  #focusRing = h("span.focus-ring", { hidden: true });
  #tooltip = h("div.tooltip", { hidden: true });
  #liveRegion = h("p.visually-hidden", { role: "status" });
  #legend = h("div.legend", { role: "group", "aria-label": "Legend. Press an entry to show it alone." });
  #note = h("div");
  #schemeSelect = createSelect([]);

  /** `points` is the response of GET /clusters/{dataset}/map. */
  constructor(dataset, points) {
    Object.assign(this, { dataset, points, colorSchemes: buildColorSchemes(points) });
    const keyboardHelp = h("p.text-muted", { id: generateId() }, KEYBOARD_HELP);
    const canvas = h("canvas", {
      tabindex: 0,
      role: "application",
      "aria-label": `Map of ${formatInteger(points.id.length)} cases`,
      "aria-describedby": keyboardHelp.id,
    });
    this.plot = new Plot(canvas, points, computeClusterLabels(points), () => this.#positionTooltip());
    bindPointerNavigation(this.plot, this);
    bindKeyboardNavigation(this.plot, this);
    this.#schemeSelect.onchange = () => this.#applyColorScheme(this.#schemeSelect.selectedIndex);

    const isSampled = points.total > points.id.length;
    this.element = h(
      "div.map",
      h(
        "div.row",
        renderField("Colour by", this.#schemeSelect),
        renderButton("+", () => this.plot.zoomBy(ZOOM_STEP), { "aria-label": "Zoom in" }),
        renderButton("−", () => this.plot.zoomBy(1 / ZOOM_STEP), { "aria-label": "Zoom out" }),
        renderButton("Fit", () => this.plot.resetView(), { "aria-label": "Fit the whole map" }),
      ),
      h("div.plot", canvas, this.#focusRing, this.#tooltip, this.#liveRegion),
      h(
        "div.legend-panel",
        this.#legend,
        this.#note,
        isSampled &&
          h(
            "p.text-muted",
            `A random ${formatInteger(points.id.length)} of ${formatInteger(points.total)} cases are drawn and counted.`,
          ),
        renderCollapsible("How to use the map", h("p.text-muted", POINTER_HELP), keyboardHelp),
      ),
    );
    this.#applyColorScheme(0);
  }

  /** Add `colorScheme`, replacing any scheme of the same name, and apply it. */
  addColorScheme(colorScheme) {
    this.colorSchemes = [...this.colorSchemes.filter(({ name }) => name !== colorScheme.name), colorScheme];
    this.#applyColorScheme(this.colorSchemes.length - 1);
  }

  selectPoint(point, { announce = false } = {}) {
    if (point === this.selectedPoint) return;
    this.selectedPoint = point;
    if (point !== null) {
      const { image, cluster, score, label, attributes } = this.points;
      const metadata = [
        ["Score", score[point] === null ? null : formatDecimal(score[point])],
        ["Label", label[point] === null ? null : formatLabel(label[point])],
        ...Object.entries(attributes).map(([name, { groups, codes }]) => [
          formatTitle(name),
          groups[codes[point]],
        ]),
      ].filter(([, value]) => value != null);
      const names = [image[point], formatCluster(cluster[point])];
      setChildren(this.#tooltip, h("b", names[0]), h("p", names[1]), renderDescriptionList(metadata));
      if (announce)
        setChildren(this.#liveRegion, [...names, ...metadata.map((pair) => pair.join(" "))].join(", "));
    }
    this.#positionTooltip();
  }

  openSelectedCase() {
    if (this.selectedPoint !== null)
      openCaseDialog(this.dataset, {
        id: this.points.id[this.selectedPoint],
        image: this.points.image[this.selectedPoint],
      });
  }

  #positionTooltip() {
    const position = this.selectedPoint !== null && this.plot.getPosition(this.selectedPoint);
    this.#focusRing.hidden = this.#tooltip.hidden = !position || !this.plot.isInViewport(position);
    if (this.#tooltip.hidden) return;
    const [offsetX, offsetY] = position.map((pixels, axis) =>
      pixels > this.plot.viewportCenter[axis] ? "-100% - 12px" : "12px",
    );
    this.#focusRing.style.translate = `${position[0]}px ${position[1]}px`;
    this.#tooltip.style.translate = `calc(${position[0]}px + ${offsetX}) calc(${position[1]}px + ${offsetY})`;
  }

  #applyColorScheme(schemeIndex) {
    const { categories, getCategoryIndex, note, usesScores } = this.colorSchemes[schemeIndex];
    setChildren(
      this.#schemeSelect,
      this.colorSchemes.map(({ name }, index) => h("option", { selected: index === schemeIndex }, name)),
    );
    const codes = Uint16Array.from(this.points.id.keys(), getCategoryIndex);
    const categoryCounts = categories.map(() => 0);
    for (const code of codes) categoryCounts[code]++;

    const isolateCategory = (isolatedCode) => {
      for (const [code, entry] of legendEntries.entries()) entry.ariaPressed = code === isolatedCode;
      this.plot.setCategories(categories, codes, isolatedCode);
    };
    const legendEntries = categories.map((category, code) => {
      const onclick = ({ currentTarget }) =>
        isolateCategory(currentTarget.ariaPressed === "true" ? null : code);
      return renderButton(
        [
          renderSwatch(category),
          h("span", category.name),
          " ",
          h("small", `(${formatInteger(categoryCounts[code])})`),
        ],
        onclick,
      );
    });
    setChildren(
      this.#legend,
      legendEntries.filter((_, code) => categoryCounts[code]),
    );
    setChildren(
      this.#note,
      note && h("p.text-muted", note),
      usesScores && renderWarnings(this.points.warning),
    );
    isolateCategory(null);
  }
}

/** Return a `[text, point]` pair for each cluster: its id, and the point nearest its median position. */
function computeClusterLabels({ cluster, x, y }) {
  const members = [...Map.groupBy(cluster.keys(), (point) => cluster[point])].filter(
    ([clusterId]) => clusterId >= 0,
  );
  return members
    .sort(([a], [b]) => a - b)
    .map(([clusterId, points]) => {
      const [medianX, medianY] = [x, y].map(
        (axis) => Float64Array.from(points, (point) => axis[point]).sort()[points.length >> 1],
      );
      const computeDistance = (point) => Math.abs(x[point] - medianX) + Math.abs(y[point] - medianY);
      return [
        String(clusterId),
        points.reduce((nearest, point) =>
          computeDistance(point) < computeDistance(nearest) ? point : nearest,
        ),
      ];
    });
}
