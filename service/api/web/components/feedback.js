// Progress indicators, results and errors of asynchronous tasks.

import { ProblemError } from "../lib/api.js";
import { clearApiKey, getApiKey, promptForApiKey } from "../lib/api-key.js";
import { h, setChildren } from "../lib/dom.js";
import { formatInteger } from "../lib/format.js";
import { refreshView } from "../lib/routes.js";
import { renderButton, renderCollapsible, renderList } from "./widgets.js";

const MAX_VISIBLE_PROBLEMS = 8;

const renderProgress = (label) =>
  h("p.progress", { role: "status" }, h("progress", { "aria-label": label }), label);

export const renderSuccess = (...content) => h("p.success", { role: "status" }, content);

export function renderProblemList(problems) {
  const overflow = problems.slice(MAX_VISIBLE_PROBLEMS);
  return [
    renderList(problems.slice(0, MAX_VISIBLE_PROBLEMS)),
    overflow.length > 0 && renderCollapsible(`${formatInteger(overflow.length)} more`, renderList(overflow)),
  ];
}

export function renderError(error) {
  if (!(error instanceof ProblemError)) reportError(error);
  const renderAlert = (...content) => h("div.error-box", { role: "alert" }, content);
  if (error.status === 401) {
    const enterKey = async () => (await promptForApiKey()) && refreshView();
    return renderAlert(
      h("p", h("b", "This service needs an API key.")),
      renderButton("Enter a key", enterKey),
    );
  }
  if (error.status === 403 && getApiKey()) {
    return renderAlert(
      h("p", h("b", "Your key does not allow this. "), error.message),
      renderButton("Use another key", clearApiKey),
    );
  }
  return renderAlert(
    h("p", h("b", error.message)),
    error.problems?.length > 0 && renderProblemList(error.problems),
  );
}

/** Show progress in `outlet`, then the result or error of `task`. A later call on `outlet` supersedes this one. */
export async function runTask(outlet, label, task) {
  const indicator = renderProgress(`${label}…`);
  setChildren(outlet, indicator);
  const content = await task().catch(renderError);
  if (indicator.parentNode === outlet) setChildren(outlet, content);
}

/** Return an element that shows progress until `task` settles, and then its result or error. */
export function renderAsync(label, task) {
  const outlet = h("div");
  runTask(outlet, label, task);
  return outlet;
}

/** Run `task` unless `control` is busy. Uses `aria-disabled`, because `disabled` would drop keyboard focus. */
export async function runExclusive(control, task) {
  if (control.ariaDisabled) return;
  control.ariaDisabled = "true";
  await task();
  control.ariaDisabled = null;
}

/** Run a button's `task` and scroll `outlet` into view. If `outlet` is detached, a failure becomes a notice. */
export function runAction(control, outlet, label, task) {
  const runAndNotify = () =>
    task().catch((error) => {
      if (outlet.isConnected) throw error;
      showErrorNotice(`“${control.textContent}” failed.`, error);
    });
  return runExclusive(control, async () => {
    const scrollToOutlet = () => outlet.scrollIntoView({ block: "nearest" });
    const completion = runTask(outlet, label, runAndNotify);
    scrollToOutlet();
    await completion;
    // Do not scroll back if the user has scrolled away in the meantime.
    const { top } = outlet.getBoundingClientRect();
    if (top > 0 && top < innerHeight) scrollToOutlet();
  });
}

/** Return a button that runs `task` and shows its progress and result in `outlet`. */
export function renderActionButton(text, outlet, label, task) {
  const control = renderButton(text, () => runAction(control, outlet, label, task));
  return control;
}

/** Show `error` above every view until the user dismisses it. */
export function showErrorNotice(message, error) {
  const notice = renderError(error);
  const dismissNotice = () => {
    notice.remove();
    document.querySelector("main h1")?.focus();
  };
  notice.prepend(h("p", message));
  notice.append(h("p", renderButton("Dismiss", dismissNotice)));
  document.querySelector("#notices").append(notice);
}
