// File selection by drag and drop or through the browser's file dialog.

import { ProblemError } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { runTask } from "./feedback.js";

export const TABLE_SUFFIXES = [".csv", ".tsv", ".txt", ".xlsx", ".xls", ".parquet", ".json", ".jsonl"];

/** Return a button that opens the file dialog. Files in a directory are named by their relative path. */
export function renderFilePicker(text, attributes, onFiles) {
  const onchange = ({ target }) => {
    const files = [...target.files].map((file) =>
      renameFile(file, file.webkitRelativePath.replace(/^[^/]*\//, "")),
    );
    target.value = ""; // Otherwise, selecting the same file again fires no change event.
    if (files.length) onFiles(files);
  };
  return h("label.button", text, h("input.visually-hidden", { type: "file", onchange, ...attributes }));
}

export function renderDropZone(text, onFiles, ...pickers) {
  const outlet = h("div");
  const ondrop = ({ dataTransfer }) => {
    dropZone.classList.remove("drag-over");
    const entries = [...dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
    const topLevelFiles = [...dataTransfer.files];
    runTask(outlet, "Reading the folder", async () => {
      const files = entries.some((entry) => entry.isDirectory) ? await collectFiles(entries) : topLevelFiles;
      if (!files.length) throw new ProblemError({ detail: "The dropped folder contains no files." });
      onFiles(files);
    });
  };
  const dropZone = h(
    "div.drop-zone",
    {
      ondrop,
      ondragover: () => dropZone.classList.add("drag-over"),
      ondragleave: () => dropZone.classList.remove("drag-over"),
    },
    h("p", text),
    h("div.row", pickers),
  );
  return [dropZone, outlet];
}

// Constructing a `File` with the new name would read its metadata from disk, and block the page for each file.
const renameFile = (file, name) => (name ? Object.defineProperty(file, "name", { value: name }) : file);

async function collectFiles(entries) {
  const root = entries.length === 1 ? `${entries[0].fullPath}/` : "/";
  const files = [];
  for (const entry of entries) {
    const callEntryMethod = (method) =>
      new Promise(method).catch(() => {
        throw new ProblemError({
          detail: `${entry.fullPath} cannot be read. Remove it from the folder, and drop the folder again.`,
        });
      });
    if (entry.isFile) {
      files.push(
        renameFile(await callEntryMethod(entry.file.bind(entry)), entry.fullPath.slice(root.length)),
      );
      continue;
    }
    // `readEntries` returns at most 100 entries per call.
    const reader = entry.createReader();
    let batch;
    do {
      batch = await callEntryMethod(reader.readEntries.bind(reader));
      entries.push(...batch);
    } while (batch.length);
  }
  return files.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
}
