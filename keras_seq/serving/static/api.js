// Calls the server. Addresses are relative, so the page also works under a proxy's prefix.

/** The response, or an Error with the server's reason. */
async function fetched(address, options) {
  const response = await fetch(address, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server does not answer. Is it still running?");
  });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  const { status } = response;
  throw Object.assign(new Error(refusal.detail ?? `The server failed with status ${status}.`), { status });
}

function posted(route, request, signal) {
  const headers = { "Content-Type": "application/json" };
  return fetched(`api/${route}`, { method: "POST", headers, body: JSON.stringify(request), signal });
}

export async function get(address) {
  return (await fetched(address)).json();
}

export async function post(route, request, signal) {
  return (await posted(route, request, signal)).json();
}

/** Yields each object of a route that streams. */
export async function* stream(route, request, signal) {
  const { body } = await posted(route, request, signal);
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let piece; !(piece = await reader.read()).done; ) {
    const lines = (unfinished + piece.value).split("\n");
    unfinished = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}
