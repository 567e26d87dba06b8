// What the page knows: where it is, what the server last said, and what the person has half done.

const TOKEN = "fanfold-token";
const POLL_MILLISECONDS = 1000;

const resources = new Map(); // by path
let used = new Set();
let draw = () => {};
let isDue = false;

export const session = { token: localStorage.getItem(TOKEN), refused: false, offline: false, notice: null };

export function signIn(token) {
  if (token) localStorage.setItem(TOKEN, token);
  else localStorage.removeItem(TOKEN);
  Object.assign(session, { token, refused: false });
  resources.clear();
  redraw();
}

export function start(render) {
  draw = render;
  addEventListener("hashchange", redraw);
  document.addEventListener("visibilitychange", refresh);
  setInterval(refresh, POLL_MILLISECONDS);
  redraw();
}

export function redraw() {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    used = new Set();
    draw();
    for (const path of resources.keys()) if (!used.has(path)) resources.delete(path);
  });
}

/**
 * What the server last gave for this path, as {data, error}. It is asked again every second if `live`, and whenever
 * `version` changes. Paths that share a `slot` stand in for each other, so a list doesn't blink while it is filtered.
 */
export function use(path, { live = true, version = null, slot = path } = {}) {
  if (!resources.has(slot)) resources.set(slot, {});
  const resource = resources.get(slot);
  const isStale = resource.path !== path || resource.version !== version;
  Object.assign(resource, { path, version, live });
  used.add(slot);
  if (isStale) load(resource);
  return resource;
}

function refresh() {
  if (document.hidden) return;
  for (const resource of resources.values()) if (resource.live || resource.error) load(resource);
}

async function load(resource) {
  if (resource.busy) return;
  const { path, version } = resource;
  resource.busy = true;
  try {
    Object.assign(resource, { data: await (await send(path)).json(), error: null });
  } catch (error) {
    resource.error = error.message;
  }
  resource.busy = false;
  if (resource.path !== path || resource.version !== version) load(resource);
  redraw();
}

export async function send(path, body) {
  const token = session.token;
  const posting = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const headers = { Authorization: `Bearer ${/^[!-~]+$/.test(token) ? token : ""}` };
  const response = await fetch(`api/${path}`, { headers, ...posting }).catch(() => null);
  session.offline = !response;
  if (!response) throw new Error("The dashboard's server doesn't answer.");
  if (response.status === 401 && token === session.token) {
    signIn(null);
    session.refused = true;
  }
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({ message: `The server answered ${response.status}.` }));
  throw new Error(refusal.message);
}

export const busy = new Set();

/** Does something that the person asked for, once at a time, and says so if it fails. */
export async function act(name, work) {
  if (busy.has(name)) return;
  busy.add(name);
  session.notice = null;
  redraw();
  try {
    await work();
  } catch (error) {
    session.notice = error.message;
  }
  busy.delete(name);
  refresh();
  redraw();
}

// The address holds the view, so that any of them can be bookmarked or sent to a colleague.
export const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export function query(values) {
  return new URLSearchParams(Object.entries(values).filter(([, value]) => (value ?? "") !== "")).toString();
}

export const link = (values) => `#${query(values)}`;
export const here = (changes) => link({ ...place(), ...changes });

/** With no entry in the browser's history. */
export function adjust(changes) {
  history.replaceState(null, "", here(changes));
  redraw();
}
