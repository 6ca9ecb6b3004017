// Calls the server. Addresses are relative, so the page also works under a proxy's prefix.

/** A failure that is no fault of the request, so the same request may succeed later. */
export class TransientError extends Error {}

export function noAnswer(error) {
  if (error.name === "AbortError") throw error;
  throw new TransientError("The server does not answer. Is it still running?");
}

function brokenOff(error) {
  if (error?.name === "AbortError") throw error;
  throw new TransientError("The connection broke before the answer was complete.");
}

/** The response, or an Error with the server's reason. */
async function fetched(address, options) {
  const response = await fetch(address, options).catch(noAnswer);
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  const { status } = response;
  const Failure = status >= 500 || status === 408 ? TransientError : Error;
  throw Object.assign(new Failure(detail ?? `The server failed with status ${status}.`), { status });
}

function posted(route, request, signal) {
  const headers = { "Content-Type": "application/json" };
  return fetched(`api/${route}`, { method: "POST", headers, body: JSON.stringify(request), signal });
}

export async function get(address) {
  return (await fetched(address)).json().catch(brokenOff);
}

export async function post(route, request, signal) {
  return (await posted(route, request, signal)).json().catch(brokenOff);
}

/** Yields each object of a route that streams. */
export async function* stream(route, request, signal) {
  const { body } = await posted(route, request, signal);
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let piece; !(piece = await reader.read().catch(brokenOff)).done; ) {
    const lines = (unfinished + piece.value).split("\n");
    unfinished = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
  if (unfinished) brokenOff();
}
