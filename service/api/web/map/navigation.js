// Pointer and keyboard navigation of the map.

const HOVER_RADIUS_PIXELS = 14;
const DRAG_THRESHOLD_PIXELS = 4;
const PAN_STEP_PIXELS = 60;
const ARROW_DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export const ZOOM_STEP = 1.5;
export const POINTER_HELP =
  "Point at a case to read it, and click to open it. Drag to pan, and hold Ctrl with the wheel to zoom. " +
  "Press an entry of the legend to show it alone.";
export const KEYBOARD_HELP =
  "Arrow keys go from case to case, Page Up and Page Down from cluster to cluster, and Enter opens a case. " +
  "+ and − zoom, Shift with an arrow pans, and 0 shows everything.";

const computeSquaredDistance = (deltaX, deltaY) => deltaX * deltaX + deltaY * deltaY;

/** Bind hover, click, drag and wheel handlers to `plot`. `map` is the `ClusterMap` that holds the selection. */
export function bindPointerNavigation(plot, map) {
  const { canvas } = plot;
  const getEventPosition = (event) => [event.offsetX, event.offsetY];
  const selectHoveredPoint = (event) =>
    map.selectPoint(
      plot.findNearestPoint(getEventPosition(event), computeSquaredDistance, HOVER_RADIUS_PIXELS ** 2),
    );
  let drag = null;

  canvas.onpointerdown = (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    drag = { lastPosition: getEventPosition(event), distance: 0 };
  };
  canvas.onpointermove = (event) => {
    if (!drag) return selectHoveredPoint(event);
    const [deltaX, deltaY] = [event.offsetX - drag.lastPosition[0], event.offsetY - drag.lastPosition[1]];
    drag = { lastPosition: getEventPosition(event), distance: drag.distance + Math.hypot(deltaX, deltaY) };
    plot.panBy(deltaX, deltaY);
  };
  canvas.onpointerup = (event) => {
    const isClick = drag?.distance < DRAG_THRESHOLD_PIXELS;
    drag = null;
    selectHoveredPoint(event);
    if (isClick) map.openSelectedCase();
  };
  canvas.onpointercancel = () => (drag = null);
  canvas.onpointerleave = () => map.selectPoint(null);
  canvas.onwheel = (event) => {
    // The wheel scrolls the page unless the canvas has focus or Ctrl is held.
    if (!event.ctrlKey && document.activeElement !== canvas) return;
    event.preventDefault();
    plot.zoomBy(Math.exp(-event.deltaY / 300), getEventPosition(event));
  };
}

export function bindKeyboardNavigation(plot, map) {
  const getCursorPosition = () =>
    map.selectedPoint === null ? plot.viewportCenter : plot.getPosition(map.selectedPoint);

  function focusPoint(point) {
    if (point == null) return;
    plot.panToPoint(point);
    map.selectPoint(point, { announce: true });
  }

  function moveInDirection([x, y]) {
    // Perpendicular distance is weighted twice, to prefer points in the arrow's direction.
    const computeDirectionalCost = (deltaX, deltaY, point) => {
      const projection = deltaX * x + deltaY * y;
      return projection > 1e-6 && point !== map.selectedPoint
        ? projection + 2 * Math.abs(deltaX * y - deltaY * x)
        : Infinity;
    };
    focusPoint(
      plot.findNearestPoint(
        getCursorPosition(),
        map.selectedPoint === null ? computeSquaredDistance : computeDirectionalCost,
      ),
    );
  }

  let labelIndex = null;
  function moveToAdjacentCluster(direction) {
    labelIndex = labelIndex === null ? Math.min(direction, 0) : labelIndex + direction;
    focusPoint(plot.labels.at(labelIndex % plot.labels.length)?.[1]);
  }

  const commands = {
    "+": () => plot.zoomBy(ZOOM_STEP, getCursorPosition()),
    "=": () => plot.zoomBy(ZOOM_STEP, getCursorPosition()),
    "-": () => plot.zoomBy(1 / ZOOM_STEP, getCursorPosition()),
    0: () => plot.resetView(),
    PageDown: () => moveToAdjacentCluster(1),
    PageUp: () => moveToAdjacentCluster(-1),
    Enter: () => map.openSelectedCase(),
    Escape: () => map.selectPoint(null),
  };
  plot.canvas.onkeydown = (event) => {
    const direction = ARROW_DIRECTIONS[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey || !(direction || commands[event.key])) return;
    event.preventDefault();
    if (!direction) commands[event.key]();
    else if (event.shiftKey) plot.panBy(-PAN_STEP_PIXELS * direction[0], -PAN_STEP_PIXELS * direction[1]);
    else moveInDirection(direction);
  };
}
