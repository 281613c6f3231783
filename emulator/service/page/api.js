// What the page is looking at, and how it reads and changes the emulator.

const base = location.pathname.replace(/\/ui\/?$/, "");
const pageSize = 50;
const journalPageSize = 200;
const replyTimeout = 5000;
const doublePressTime = 600;

const view = {
  key: sessionStorage.getItem(base) ?? "",
  namespace: new URLSearchParams(location.search).get("namespace") ?? "default",
  branch: "main",
  collection: "",
  search: "",
  sort: "", // a column, or the newest first
  descending: false,
  offset: 0,
  record: null, // the collection and id of the one that is open
  filter: "",
  requests: journalPageSize,
  checkpoints: pageSize,
  manualOnly: false,
  frozen: false,
  manifest: null,
};

// api fails with an error that has a status, unless the emulator did not answer.
async function api(method, path, body, query = {}) {
  // Without create=0, a poll would bring a deleted namespace back.
  const parameters = new URLSearchParams([...new URLSearchParams(query), ["create", "0"]]);
  const response = await fetch(`${base}${path}?${parameters}`, {
    method,
    headers: { "x-mockingbird-namespace": view.namespace, "x-mockingbird-admin-key": view.key },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(replyTimeout),
  });
  if (response.ok) return response.status === 204 ? {} : response.json();
  const reply = await response.json().catch(() => ({}));
  const message = reply.error?.message ?? reply.message ?? reply.error ?? response.statusText;
  throw Object.assign(new Error(message), { status: response.status });
}

const get = (path, query) => api("GET", path, undefined, query);
const describeError = (error) => (error.status ? error.message : "The emulator does not answer.");

let noticeTimer;

function tell(notice, problem) {
  $("#notice").textContent = notice;
  $("#problem").textContent = problem;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => tell("", ""), problem ? 15000 : 4000);
}

// act sends a change, says how it went, and reports whether it worked.
async function act(notice, method, path, body, query) {
  try {
    await api(method, path, body, query);
    tell(notice, "");
    return true;
  } catch (error) {
    tell("", describeError(error));
    return false;
  } finally {
    refresh();
  }
}

function look(changes) {
  Object.assign(view, changes);
  refresh();
}

// oncePerPress wraps the handlers of one group of controls. After a press, the group ignores
// others until a moment after its change is done. By then a list has moved, so the second
// half of a double press would hit another row.
function oncePerPress() {
  let busy = false;
  return (handle) => async (...values) => {
    if (busy) return;
    busy = true;
    await handle(...values);
    setTimeout(() => (busy = false), doublePressTime);
  };
}
