// Lazily loaded blob images: a selected file, a heat map or a stored thumbnail.

import { encodePath, fetchBlob } from "../lib/api.js";
import { h, setChildren } from "../lib/dom.js";

const pendingLoaders = new WeakMap();
const observer = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      observer.unobserve(target);
      pendingLoaders.get(target)();
    }
  },
  { rootMargin: "300px" },
);

/** Return a square frame that calls `loadBlob` when it nears the viewport, and shows `fallbackText` on failure. */
export function renderLazyImage(loadBlob, alt, fallbackText) {
  const frame = h("span.image-frame");
  pendingLoaders.set(frame, async () => {
    let src;
    try {
      src = URL.createObjectURL(await loadBlob());
      const image = h("img", { src, alt });
      await new Promise((onload, onerror) => Object.assign(image, { onload, onerror }));
      setChildren(frame, image);
    } catch {
      setChildren(frame, h("small", fallbackText));
    }
    URL.revokeObjectURL(src);
  });
  observer.observe(frame);
  return frame;
}

export const renderThumbnail = (dataset, id, alt) =>
  renderLazyImage(() => fetchBlob(encodePath`/datasets/${dataset}/cases/${id}/thumbnail`), alt, "Not kept");
