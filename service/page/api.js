// Calls to the public API. Paths are relative, so that the page works below a proxy's prefix.

export class ApiError extends Error {
  constructor(status, detail) {
    super(detail?.map((each) => each.msg).join("; ") ?? `the service answered ${status}`);
    this.status = status;
  }
}

// The key is kept in memory only.
export const access = { key: "" };

export async function call(path, options = {}) {
  const headers = { ...options.headers, ...(access.key && { Authorization: `Bearer ${access.key}` }) };
  const response = await fetch(path.replace(/^\//, ""), { ...options, headers });
  if (response.ok) return response;
  const reply = await response.json().catch(() => ({}));
  throw new ApiError(response.status, reply.detail);
}

export const json = async (path, options) => (await call(path, options)).json();

const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

export function upload(file, fields) {
  const body = new FormData();
  body.append("file", file);
  for (const [name, value] of Object.entries(fields)) body.append(name, asText(value));
  return { method: "POST", body };
}

// Runs /fit or /cv as a job. Gives the finished job, or null if `signal` cancelled it.
export async function runJob(path, request, signal, onProgress) {
  const started = await json(path, { ...request, signal, headers: { Prefer: "respond-async" } });
  for (let pause = 50; ; pause = Math.min(2 * pause, 400)) {
    await new Promise((resume) => setTimeout(resume, pause));
    const job = await json(`jobs/${started.job_id}`, { method: signal.aborted ? "DELETE" : "GET" });
    if (job.status === "done") return job;
    if (job.status === "cancelled") return null;
    if (job.status === "failed") throw new ApiError(job.error.status, job.error.detail);
    onProgress(job);
  }
}

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

// --form-string, because -F would read a value that begins with @ or < from a file.
export function curlCommand(path, fileName, fields) {
  const file = `file=@"${fileName.replace(/["\\]/g, "\\$&")}"`;
  return [
    `curl ${quoted(new URL(path, location.href).href)}`,
    ...(access.key ? ['-H "Authorization: Bearer $LOGITD_API_KEY"'] : []),
    `-F ${quoted(file)}`,
    ...Object.entries(fields).map(([name, value]) => `--form-string ${quoted(`${name}=${asText(value)}`)}`),
  ].join(" \\\n  ");
}
