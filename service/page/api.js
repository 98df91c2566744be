// Calls to the public API. Paths are relative, so that the page works below a proxy's prefix.

import { state } from "./state.js";

const GET_TRIES = 20;

// `field` is the API's field at fault, and `choices` are values for it that would do. The page's own checks may give the `control`.
export class Refusal extends Error {
  constructor(message, { field, status, choices, control } = {}) {
    super(message);
    Object.assign(this, { field, status, choices, control });
  }

  static of(status, detail = [{ msg: `the service answered ${status}`, loc: [] }]) {
    const [{ loc, choices }] = detail;
    return Object.assign(new Refusal(detail.map((each) => each.msg).join("; "), { field: loc[1], status, choices }), { path: loc.slice(2) });
  }
}

export const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));
export const unreachable = () => new Refusal("The service can't be reached. Check the connection, and try again", { status: 0 });
export const keyHeader = () => (state.key ? { Authorization: `Bearer ${state.key}` } : {});
export const relative = (path) => path.replace(/^\//, "");

export async function checked(response) {
  if (response.ok) return response;
  throw Refusal.of(response.status, (await response.json().catch(() => ({}))).detail);
}

// Only a GET is tried again when the network fails.
export async function call(path, options = {}) {
  for (let tries = options.method ? 1 : GET_TRIES; ; await pause(500)) {
    const headers = { ...options.headers, ...keyHeader() };
    const response = await fetch(relative(path), { ...options, headers }).catch(() => null);
    if (response) return checked(response);
    if (!--tries) throw unreachable();
  }
}

export const json = async (path, options) => (await call(path, options)).json();

// Null where there is no such thing.
export const lookUp = (path) => json(path).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
const given = (fields) => Object.entries(fields).filter(([, value]) => value !== undefined && value !== "");

export function form(file, fields) {
  const body = new FormData();
  if (file) body.append("file", file);
  for (const [name, value] of given(fields)) body.append(name, asText(value));
  return body;
}

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

// --form-string, because -F would read a value that begins with @ or < from a file.
export function curlCommand(path, fileName, fields) {
  const file = `file=@"${fileName.replace(/["\\]/g, "\\$&")}"`;
  return [
    `curl ${quoted(new URL(path, location.href).href)}`,
    ...(state.key ? ['-H "Authorization: Bearer $LOGITD_API_KEY"'] : []),
    `-F ${quoted(file)}`,
    ...given(fields).map(([name, value]) => `--form-string ${quoted(`${name}=${asText(value)}`)}`),
  ].join(" \\\n  ");
}
