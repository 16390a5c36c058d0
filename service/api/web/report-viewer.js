// Renders a report in a separate tab. A plain link to the report could not send the API key.

import { runTask } from "./components/feedback.js";
import { encodePath, sendRequest } from "./lib/api.js";

const { audit, dataset, ...query } = Object.fromEntries(new URLSearchParams(location.search));

async function loadReport() {
  const path = audit ? encodePath`/audits/${audit}/report` : encodePath`/clusters/${dataset}/report`;
  const response = await sendRequest(path, { query });
  const report = new DOMParser().parseFromString(await response.text(), "text/html");
  removeEventListener("hashchange", renderReport);
  document.title = report.title;
  document.querySelector("link[rel=stylesheet]").replaceWith(...report.head.querySelectorAll("style"));
  document.body.replaceWith(report.body);
}

const renderReport = () => runTask(document.querySelector("main"), "Making the report", loadReport);

addEventListener("hashchange", renderReport); // Dispatched after a missing API key is entered.
renderReport();
