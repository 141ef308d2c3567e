// Calls to the server, with the token that this page keeps.

import { language, settings, t } from "./words.js";

if (settings.token) localStorage.setItem("token", settings.token);
if (location.search) history.replaceState(null, "", `/${location.hash}`);

export class ApiError extends Error {
  constructor({ error, option = null, offers = [], status = 0 }) {
    super(error);
    Object.assign(this, { option, offers, status });
  }
}

const unreachable = () => new ApiError({ error: t("unreachable") });
const authorization = () => `Bearer ${localStorage.getItem("token") ?? ""}`;

function address(path, query = {}) {
  const parameters = new URLSearchParams({ lang: language });
  for (const [name, value] of Object.entries(query)) {
    for (const item of [value ?? []].flat()) parameters.append(name, item);
  }
  return `/api/${path}?${parameters}`;
}

async function send(method, path, { body, query, signal, accept = "*/*" }) {
  const headers = { authorization: authorization(), accept };
  if (body && !(body instanceof FormData)) {
    headers["content-type"] = "application/json";
    body = JSON.stringify(body);
  }
  const response = await fetch(address(path, query), { method, headers, body, signal });
  if (!response.ok) throw new ApiError({ ...(await response.json()), status: response.status });
  return response;
}

/** A broken connection shows as a TypeError, whether before the answer or in the middle of it. */
async function connected(work) {
  try {
    return await work();
  } catch (error) {
    throw error instanceof TypeError ? unreachable() : error;
  }
}

/** The result that a line of an answer holds, if it is not one of progress. */
function outcome(line, onProgress) {
  const message = JSON.parse(line);
  if (message.error) throw new ApiError(message);
  if (message.progress) onProgress?.(message.progress);
  return message.result;
}

export function call(method, path, options = {}) {
  return connected(async () => {
    const response = await send(method, path, { ...options, accept: "application/x-ndjson" });
    if (!response.headers.get("content-type").includes("ndjson")) return response.json();
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    let result;
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      const lines = (rest + chunk.value).split("\n");
      rest = lines.pop();
      for (const line of lines) result = outcome(line, options.onProgress) ?? result;
    }
    if (result === undefined) throw unreachable();
    return result;
  });
}

/** Sends a data file. Only XMLHttpRequest tells how much of it has gone. */
export function upload(path, file, { query, signal, onProgress }) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", address(path, query));
    request.setRequestHeader("authorization", authorization());
    request.setRequestHeader("accept", "application/x-ndjson");
    request.upload.onprogress = ({ loaded, total }) =>
      onProgress({ task: t("uploading"), fraction: loaded / total });
    request.upload.onload = () => onProgress({ task: t("reading_file"), fraction: null });
    request.onerror = () => reject(unreachable());
    request.onabort = () => reject(signal.reason);
    request.onload = () => {
      const last = JSON.parse(request.responseText.trim().split("\n").pop());
      if (last.result) resolve(last.result);
      else reject(new ApiError({ status: request.status, ...last }));
    };
    signal.addEventListener("abort", () => request.abort());
    request.send(withFile(file));
  });
}

/** Refuses here what the server would refuse, which spares sending it. */
export function withFile(file) {
  if (file.size >= settings.uploadMegabytes * 1e6) {
    const error = t("file_too_large", { name: file.name, megabytes: settings.uploadMegabytes });
    throw new ApiError({ error, status: 413 });
  }
  const form = new FormData();
  form.append("file", file);
  return form;
}

/** Asks for a file and hands it to the browser to save. Gives its name and the answer's headers. */
export function download(path, options) {
  return connected(async () => {
    const response = await send(options.body ? "POST" : "GET", path, options);
    const encoded = response.headers.get("content-disposition").split("UTF-8''")[1];
    const link = document.createElement("a");
    link.download = decodeURIComponent(encoded);
    link.href = URL.createObjectURL(await response.blob());
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
    return { name: link.download, headers: response.headers };
  });
}
