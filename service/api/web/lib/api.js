// The HTTP client for the service's API.

import { getApiKey, promptForApiKey } from "./api-key.js";

const MAX_BUSY_RETRIES = 5;
// A sentence after the first that refers to an endpoint, which the page's users cannot act on.
const ENDPOINT_ADVICE = /(?<=\.) [^.]*\b(?:GET|POST|PUT|PATCH|DELETE) \/[^.]*\./g;

/** An RFC 9457 error. The server appends the first `problems` to `detail`; `message` omits that suffix. */
export class ProblemError extends Error {
  constructor({ status, code, detail, problems = [] }) {
    const repeatIndex = problems.length ? detail.indexOf(` ${problems[0]}`) : -1;
    super((repeatIndex < 0 ? detail : detail.slice(0, repeatIndex)).replace(ENDPOINT_ADVICE, ""));
    Object.assign(this, { status, code, problems });
  }
}

/** Template tag that percent-encodes each interpolated value as one path segment. */
export const encodePath = (parts, ...values) => String.raw({ raw: parts }, ...values.map(encodeURIComponent));

export const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

/** Return the entries of `fields` whose value is not null, undefined or "". */
export const getNonEmptyEntries = (fields) =>
  Object.entries(fields).filter(([, value]) => value != null && value !== "");

/**
 * Send a request with an optional `json` or multipart `form` body, and return the `Response`.
 * Retries after status 429, and after 401 with a new API key. Throws `ProblemError` on any other failure.
 */
export async function sendRequest(
  path,
  { query = {}, json, form, method = json || form ? "POST" : "GET" } = {},
) {
  const url = new URL(path, location.origin);
  url.search = new URLSearchParams(getNonEmptyEntries(query));
  const body = form
    ? buildFormData(form)
    : json && JSON.stringify(Object.fromEntries(getNonEmptyEntries(json)));
  for (let retryCount = 0; ;) {
    const key = getApiKey();
    const headers = {
      ...(key && { Authorization: `Bearer ${key}` }),
      ...(json && { "Content-Type": "application/json" }),
    };
    const response = await fetch(url, { method, headers, body }).catch(() => {
      const fileHint = form ? ", and choose the file again if it has changed since you chose it" : "";
      throw new ProblemError({
        status: 0,
        detail: `The service did not answer. Check that it is running${fileHint}.`,
      });
    });
    if (response.ok) return response;
    if (response.status === 429 && retryCount++ < MAX_BUSY_RETRIES)
      await sleep(Number(response.headers.get("Retry-After")) || 2);
    else if (!(response.status === 401 && (await hasNewKey(key)))) throw await parseProblem(response);
  }
}

export const fetchJson = async (path, options) => (await sendRequest(path, options)).json();

export const fetchBlob = async (path, options) => (await sendRequest(path, options)).blob();

const hasNewKey = (rejectedKey) => ![null, rejectedKey].includes(getApiKey()) || promptForApiKey();

async function parseProblem(response) {
  // A reverse proxy may return its own error page, which is not problem JSON.
  const isProblemJson = response.headers.get("Content-Type") === "application/problem+json";
  const { status } = response;
  return new ProblemError(
    isProblemJson ? await response.json() : { status, detail: `The request failed with status ${status}.` },
  );
}

function buildFormData(fields) {
  const formData = new FormData();
  for (const [name, values] of getNonEmptyEntries(fields))
    for (const value of [values].flat())
      if (value instanceof File) formData.append(name, value, value.name);
      else formData.append(name, value.constructor === Object ? JSON.stringify(value) : value);
  return formData;
}
