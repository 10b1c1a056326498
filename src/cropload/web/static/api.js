// Talking to the server.

const UNREACHABLE = "cropload is not answering. Check that its window is still open, or start it again.";
let uploadsUnderWay = 0;
addEventListener("beforeunload", (event) => uploadsUnderWay && event.preventDefault());

/** `status` is 0 if the server could not be reached. */
export class ApiError extends Error {
  constructor(status, message) {
    super(message ?? `cropload met a fault of its own (${status}). Its window has the details.`);
    this.status = status;
  }
}

export function address(parts, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  return `/api/${parts.map(encodeURIComponent).join("/")}?${new URLSearchParams(given)}`;
}

export async function call(method, url, body) {
  let response, text;
  try {
    response = await fetch(url, { method, body: body && JSON.stringify(body) });
    text = await response.text();
  } catch {
    throw new ApiError(0, UNREACHABLE);
  }
  return answerOf(response.status, text);
}

export const get = (parts, query) => call("GET", address(parts, query));

function answerOf(status, text) {
  if (status === 200) return JSON.parse(text);
  throw new ApiError(status, text.startsWith("{") ? JSON.parse(text).error : undefined);
}

/** Sends a file straight from the disk, however large. `kind` is one of `about.uploads`. */
export async function upload(url, file, kind, onSent = () => {}) {
  if (!fits(file, kind)) throw new ApiError(400, `${file.name} is not a ${kind.kind}. Use ${kind.formats}.`);
  if (file.size > kind.most_mb * 1e6)
    throw new ApiError(413, `${file.name} is over the limit of ${size(kind)}.`);
  const request = new XMLHttpRequest(); // fetch does not tell how much has been sent
  request.open("PUT", url);
  request.upload.onprogress = (event) => onSent(event.loaded);
  uploadsUnderWay += 1;
  await new Promise((resolve) => {
    request.onloadend = resolve;
    request.send(file);
  });
  uploadsUnderWay -= 1;
  if (!request.status) throw new ApiError(0, `${file.name} did not arrive. ${UNREACHABLE}`);
  return answerOf(request.status, request.responseText);
}

export const fits = (file, kind) => kind.suffixes.some((suffix) => file.name.toLowerCase().endsWith(suffix));
export const size = (kind) => (kind.most_mb >= 1000 ? `${kind.most_mb / 1000} GB` : `${kind.most_mb} MB`);

export function download(url) {
  Object.assign(document.createElement("a"), { href: url, download: "" }).click();
}
