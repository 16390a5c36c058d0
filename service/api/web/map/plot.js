// A canvas scatter plot with pan and zoom. Positions are in CSS pixels from the canvas's top left.

import { rasterizeMarker } from "./markers.js";

const FILL_RATIO = 0.92;
const MAX_ZOOM = 200;
const LABEL_OFFSET_PIXELS = 12;
const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));
const MUTED_MARKER = { color: "#e6eaee", shape: "disc" };

export class Plot {
  #zoom = 1;
  #center = [0, 0];
  #spriteCache = new Map();
  #frameRequestId = null;
  #width = 0;
  #height = 0;

  /** `labels` are `[text, point]` pairs. `onDraw` is called after each frame. */
  constructor(canvas, { x, y }, labels, onDraw) {
    Object.assign(this, { canvas, labels, onDraw, context: canvas.getContext("2d", { alpha: false }) });
    [this.x, this.y] = [centerAxis(x), centerAxis(y)];
    spreadCoincidentPoints(this.x, this.y);
    new ResizeObserver(() => this.#resizeCanvas()).observe(canvas);
  }

  /**
   * Draw each point with the marker `categories[codes[point]]`.
   * Unless `isolatedCode` is null, points with any other code are muted and cannot be selected.
   */
  setCategories(categories, codes, isolatedCode) {
    const isMuted = (code) => isolatedCode !== null && code !== isolatedCode;
    this.markers = categories.map((category, code) => (isMuted(code) ? MUTED_MARKER : category));
    this.codes = codes;
    const layers = categories.map((category, code) => (isMuted(code) ? 0 : category.isBackground ? 1 : 2));
    this.drawOrder = Int32Array.from(codes.keys()).sort(
      (a, b) => layers[codes[a]] - layers[codes[b]] || a - b,
    );
    this.selectablePoints = this.drawOrder.filter((point) => !isMuted(codes[point]));
    this.#scheduleDraw();
  }

  get #scale() {
    return this.#zoom * FILL_RATIO * Math.min(this.#width / this.x.extent, this.#height / this.y.extent);
  }

  get viewportCenter() {
    return [this.#width / 2, this.#height / 2];
  }

  getPosition(point) {
    const scale = this.#scale;
    return [
      this.#width / 2 + (this.x.values[point] - this.#center[0]) * scale,
      this.#height / 2 - (this.y.values[point] - this.#center[1]) * scale,
    ];
  }

  /** Return the point that minimizes `computeCost(deltaX, deltaY, point)`, or null if no cost is below `maxCost`. */
  findNearestPoint([left, top], computeCost, maxCost = Infinity) {
    const scale = this.#scale;
    const [x, y] = this.#toDataCoordinates(left, top);
    let nearest = null;
    for (const point of this.selectablePoints) {
      const cost = computeCost((this.x.values[point] - x) * scale, (y - this.y.values[point]) * scale, point);
      if (cost < maxCost) [nearest, maxCost] = [point, cost];
    }
    return nearest;
  }

  panBy(deltaX, deltaY) {
    const clampToExtent = (value, { extent }) => Math.max(-extent / 2, Math.min(extent / 2, value));
    const [x, y] = this.#toDataCoordinates(this.#width / 2 - deltaX, this.#height / 2 - deltaY);
    this.#center = [clampToExtent(x, this.x), clampToExtent(y, this.y)];
    this.#scheduleDraw();
  }

  /** Zoom by `factor`, keeping the position `[left, top]` fixed. */
  zoomBy(factor, [left, top] = this.viewportCenter) {
    const previousZoom = this.#zoom;
    this.#zoom = Math.max(1, Math.min(MAX_ZOOM, previousZoom * factor));
    const relativeChange = this.#zoom / previousZoom - 1;
    this.panBy((this.#width / 2 - left) * relativeChange, (this.#height / 2 - top) * relativeChange);
  }

  resetView() {
    [this.#zoom, this.#center] = [1, [0, 0]];
    this.#scheduleDraw();
  }

  /** Center `point` if it is outside the viewport. */
  panToPoint(point) {
    const [left, top] = this.getPosition(point);
    if (!this.isInViewport([left, top])) this.panBy(this.#width / 2 - left, this.#height / 2 - top);
  }

  isInViewport([left, top]) {
    return left > 0 && top > 0 && left < this.#width && top < this.#height;
  }

  #toDataCoordinates(left, top) {
    const scale = this.#scale;
    return [
      this.#center[0] + (left - this.#width / 2) / scale,
      this.#center[1] - (top - this.#height / 2) / scale,
    ];
  }

  #resizeCanvas() {
    const { canvas } = this;
    if (!canvas.clientWidth || !canvas.clientHeight) return;
    [this.#width, this.#height] = [canvas.clientWidth, canvas.clientHeight];
    this.pixelRatio = Math.min(devicePixelRatio, 2);
    [canvas.width, canvas.height] = [
      Math.round(this.#width * this.pixelRatio),
      Math.round(this.#height * this.pixelRatio),
    ];
    this.image = new ImageData(canvas.width, canvas.height);
    this.#spriteCache.clear();
    this.#drawFrame();
  }

  #scheduleDraw() {
    this.#frameRequestId ??= requestAnimationFrame(() => {
      this.#frameRequestId = null;
      if (this.image) this.#drawFrame();
    });
  }

  #getSprite(marker, radius) {
    const key = `${marker.color} ${marker.shape} ${radius}`;
    if (!this.#spriteCache.has(key))
      this.#spriteCache.set(key, rasterizeMarker(marker, radius, this.image.width));
    return this.#spriteCache.get(key);
  }

  // Alpha-blending sprites into an `ImageData` makes the frame time independent of GPU availability.
  #drawFrame() {
    const { pixelRatio, codes, drawOrder } = this;
    const { data, width, height } = this.image;
    const preferredRadius = 0.13 * Math.sqrt((this.#width * this.#height * this.#zoom) / codes.length);
    const radius = Math.round(4 * pixelRatio * Math.max(1.3, Math.min(5, preferredRadius))) / 4;
    const sprites = this.markers.map((marker) => this.#getSprite(marker, radius));
    const [xs, ys, scale, [centerX, centerY]] = [
      this.x.values,
      this.y.values,
      this.#scale * pixelRatio,
      this.#center,
    ];
    data.fill(255);
    for (let drawIndex = 0; drawIndex < drawOrder.length; drawIndex++) {
      const point = drawOrder[drawIndex];
      const { red, green, blue, halfSize, offsets, alphas } = sprites[codes[point]];
      const column = Math.floor(width / 2 + (xs[point] - centerX) * scale);
      const row = Math.floor(height / 2 - (ys[point] - centerY) * scale);
      if (column < halfSize || row < halfSize || column >= width - halfSize || row >= height - halfSize)
        continue;
      const centerOffset = 4 * (row * width + column);
      for (let pixel = 0; pixel < offsets.length; pixel++) {
        const byteOffset = centerOffset + offsets[pixel];
        const alpha = alphas[pixel];
        data[byteOffset] += ((red - data[byteOffset]) * alpha) >> 8;
        data[byteOffset + 1] += ((green - data[byteOffset + 1]) * alpha) >> 8;
        data[byteOffset + 2] += ((blue - data[byteOffset + 2]) * alpha) >> 8;
      }
    }
    this.context.putImageData(this.image, 0, 0);
    this.#drawLabels();
    this.onDraw();
  }

  #drawLabels() {
    const { context, pixelRatio } = this;
    context.setTransform(pixelRatio, 0, 0, pixelRatio, 0, 0);
    Object.assign(context, {
      font: `700 14px ${getComputedStyle(this.canvas).fontFamily}`,
      textAlign: "center",
      textBaseline: "middle",
      lineJoin: "round",
      lineWidth: 4,
      strokeStyle: "#fff",
      fillStyle: "#1c2530",
    });
    for (const [text, point] of this.labels) {
      const [left, top] = this.getPosition(point);
      context.strokeText(text, left, top - LABEL_OFFSET_PIXELS);
      context.fillText(text, left, top - LABEL_OFFSET_PIXELS);
    }
  }
}

/** Offset points with equal coordinates, such as one patient's cases, along a spiral so that each is visible. */
function spreadCoincidentPoints(x, y) {
  const step = Math.max(x.extent, y.extent) * Math.min(0.02, 0.3 / Math.sqrt(x.values.length));
  const countsByPosition = new Map();
  for (const point of x.values.keys()) {
    const positionKey = `${x.values[point]} ${y.values[point]}`;
    const duplicateIndex = countsByPosition.get(positionKey) ?? 0;
    countsByPosition.set(positionKey, duplicateIndex + 1);
    x.values[point] += step * Math.sqrt(duplicateIndex) * Math.cos(duplicateIndex * GOLDEN_ANGLE);
    y.values[point] += step * Math.sqrt(duplicateIndex) * Math.sin(duplicateIndex * GOLDEN_ANGLE);
  }
}

function centerAxis(values) {
  const sorted = Float64Array.from(values).sort();
  const midpoint = (sorted[0] + sorted.at(-1)) / 2;
  return {
    values: Float64Array.from(values, (value) => value - midpoint),
    extent: sorted.at(-1) - sorted[0] || 1,
  };
}
