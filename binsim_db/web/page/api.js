// Every request to the server. web/access.py says why the token is kept in localStorage.

const TOKEN = "binsim-token";
const POLL_MILLISECONDS = 400;

const TITLES = {
  not_found: "Not found",
  forbidden: "That is not allowed",
  too_large: "That is too large",
  limit: "That is too much at once",
  busy: "The server is busy",
  timeout: "That took too long",
  unavailable: "The database cannot be used just now",
};

const inLink = new URLSearchParams(location.search).get("token");
if (inLink) {
  localStorage.setItem(TOKEN, inLink.trim());
  history.replaceState(null, "", location.pathname + location.hash); // A link that is copied must not hold the token.
}

const authorization = () => `Bearer ${localStorage.getItem(TOKEN)}`;

/** A browser would take the segments . and .. out of an address, so the API takes them with a semicolon. */
export const segment = (name) => (/^\.\.?$/.test(name) ? `${name};` : encodeURIComponent(name));

export const collectionPath = (name) => `collections/${segment(name)}`;

export const get = async (path, query, signal) => parsed(await (await send(path, { query, signal })).text());

export const post = async (path, body, signal, query) =>
  parsed(await (await send(path, { method: "POST", body, signal, query })).text());

export const remove = (path, signal) => send(path, { method: "DELETE", signal });

/** Saves an answer as a file. It is a POST if there is a body. */
export async function download(path, { body, query, signal, name }) {
  const response = await send(path, { method: body ? "POST" : "GET", body, query, signal });
  const offered = /UTF-8''(.+)/.exec(response.headers.get("content-disposition"))?.[1];
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: name ?? decodeURIComponent(offered) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Runs `work(query)` as a job, and meanwhile tells `onProgress` what the server has `done` of the `total`. */
export async function asJob(work, onProgress) {
  const job = crypto.getRandomValues(new Uint32Array(2)).join("-");
  let isRunning = true;
  (async () => {
    while (isRunning) {
      await new Promise((resume) => setTimeout(resume, POLL_MILLISECONDS));
      // A job is unknown until its upload has arrived. Any real failure shows in the work itself.
      const progress = isRunning && (await get(`jobs/${job}`).catch(() => null));
      if (progress && isRunning) onProgress(progress);
    }
  })();
  return work({ job }).finally(() => (isRunning = false));
}

/** Sends files. This takes XMLHttpRequest, because fetch cannot tell how much has gone. */
export function upload(path, files, options, { query, signal, onSent }) {
  const form = new FormData();
  files.forEach((file) => form.append("file", file));
  form.append("options", JSON.stringify(options));
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", address(path, query));
    request.setRequestHeader("Authorization", authorization());
    request.upload.onprogress = (event) => onSent(event.loaded, event.total);
    request.onload = () =>
      request.status < 400 ? resolve(parsed(request.response)) : reject(refusal(request.status, request.response));
    request.onerror = request.onabort = () =>
      reject(unreachable(" If the file was changed meanwhile, choose it again."));
    signal.addEventListener("abort", () => request.abort());
    request.send(form);
  });
}

function address(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value ?? []].flat().map((each) => [name, each]));
  return `api/${path}?${new URLSearchParams(pairs)}`;
}

async function send(path, { method, body, query, signal }) {
  const headers = { Authorization: authorization(), "Content-Type": "application/json" };
  const response = await fetch(address(path, query), { method, headers, signal, body: JSON.stringify(body) }).catch(
    () => {
      throw unreachable();
    },
  );
  if (!response.ok) throw refusal(response.status, await response.text());
  return response;
}

/** A record number may have more digits than a JavaScript number holds, so such a one is kept as it was written. */
const parsed = (text) =>
  JSON.parse(text, (_, value, context) => (isLongNumber(value) ? (context?.source ?? value) : value));

const isLongNumber = (value) => Number.isInteger(value) && !Number.isSafeInteger(value);

function unreachable(more = "") {
  const message = `Check the connection, or ask the person who runs binsim whether it has stopped.${more}`;
  return Object.assign(new Error(message), { title: "The server does not answer" });
}

function refusal(status, text) {
  // The server answers an empty token with its sign-in form, which then comes back to this result.
  if (status === 401) location.replace(`?token=${location.hash}`);
  try {
    const { message, ...details } = JSON.parse(text);
    return Object.assign(new Error(message), details, { status, title: TITLES[details.code] });
  } catch {
    return unreachable(); // A proxy answered in the server's place.
  }
}
