// Everything that comes from the emulator enters the page through element(),
// as text. Nothing here parses markup.

const base = location.pathname.replace(/\/ui\/?$/, "");
const pageSize = 50;
const pollInterval = 1000;
const $ = (selector) => document.querySelector(selector);

const view = {
  key: sessionStorage.getItem(base) ?? "",
  namespace: new URLSearchParams(location.search).get("namespace") ?? "default",
  branch: "main",
  collection: "",
  offset: 0,
  checkpoints: pageSize,
  frozen: false,
  manifest: null,
};

function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

// reconcile makes parent show one node for each item. It leaves alone the nodes
// whose items have not changed, so that a refresh disturbs nobody who is typing.
function reconcile(parent, items, keyOf, build) {
  const old = new Map([...parent.children].map((node) => [node.key, node]));
  const focused = parent.contains(document.activeElement) && document.activeElement;
  const controls = (node) => [node, ...node.querySelectorAll("button, input")];
  let successor;
  const nodes = items.map((item) => {
    const key = keyOf(item);
    const content = JSON.stringify(item);
    const before = old.get(key);
    if (before?.content === content) return before;
    const node = Object.assign(build(item), { key, content });
    if (before) {
      const fresh = controls(node);
      controls(before).forEach((control, i) => {
        if (control.matches("input") && fresh[i]?.name === control.name) fresh[i].value = control.value;
        if (control === focused) successor = fresh[i] ?? fresh[1];
      });
    }
    return node;
  });
  const kept = new Set(nodes);
  for (const node of [...parent.children]) if (!kept.has(node)) node.remove();
  nodes.forEach((node, i) => parent.children[i] === node || parent.insertBefore(node, parent.children[i] ?? null));
  if (focused && !focused.isConnected) (successor ?? parent.closest("section"))?.focus();
}

function fillSelect(select, values, selected = select.value) {
  reconcile(select, values, String, (value) => element("option", { value }, value || "any"));
  if (values.includes(selected) && select.value !== selected) select.value = selected;
}

async function api(method, path, body) {
  const response = await fetch(base + path, {
    method,
    headers: { "x-mockingbird-namespace": view.namespace, "x-mockingbird-admin-key": view.key },
    body: body && JSON.stringify(body),
  });
  const reply = await response.json().catch(() => ({}));
  if (response.ok) return reply;
  const message = reply.error?.message ?? reply.message ?? reply.error ?? response.statusText;
  throw Object.assign(new Error(message), { status: response.status });
}

let noticeTimer;

function tell(notice, problem) {
  $("#notice").textContent = notice;
  $("#problem").textContent = problem;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => tell("", ""), problem ? 15000 : 4000);
}

// act sends a change, says how it went, and reports whether it worked.
async function act(notice, method, path, body) {
  try {
    await api(method, path, body);
    tell(notice, "");
    return true;
  } catch (error) {
    tell("", error.message);
    return false;
  } finally {
    refresh();
  }
}

function look(changes) {
  Object.assign(view, changes);
  refresh();
}

const submitted = (handle) => (event) => {
  event.preventDefault();
  handle(Object.fromEntries(new FormData(event.target)), event.target);
};
const shorten = (text, length) => (text.length > length ? text.slice(0, length) + "…" : text);
const timeOfDay = (iso) => new Date(iso).toISOString().slice(11, 23);

// Records

// scalars lists a record's plain values by their dotted paths, shallowest first.
function scalars(value) {
  const found = new Map();
  let level = [["", value]];
  for (let depth = 0; depth < 4; depth++) {
    level = level.flatMap(([path, inner]) => {
      if (inner === null || Array.isArray(inner)) return [];
      if (typeof inner === "object") return Object.entries(inner).map(([name, v]) => [path ? `${path}.${name}` : name, v]);
      found.set(path || "value", shorten(String(inner), 200));
      return [];
    });
  }
  return found;
}

// chooseColumns prefers the fields that tell records apart at a glance.
function chooseColumns(rows) {
  const paths = [...new Set(rows.flatMap((row) => [...row.fields.keys()]))].filter((path) =>
    rows.some(({ id, fields }) => fields.get(path) && fields.get(path) !== id),
  );
  const telling = [/^name$/i, /(^|\.)(state|status)$/i, /(^|\.)image$/i].map((pattern) => paths.find((path) => pattern.test(path)));
  return [...new Set([...telling.filter(Boolean), ...paths])].slice(0, 5);
}

async function openRecord(id) {
  try {
    const record = await api("GET", `/state/${encodeURIComponent(view.collection)}/${encodeURIComponent(id)}?branch=${view.branch}`);
    $("#record-title").textContent = id;
    $("dialog pre").textContent = JSON.stringify(record.value, (_, v) => (typeof v === "string" ? shorten(v, 2000) : v), 2);
    $("dialog").showModal();
  } catch (error) {
    tell("", error.message);
  }
}

function actionForm(action, id, name) {
  const fields = action.fields ?? [];
  const send = (values) => {
    const body = Object.fromEntries(fields.map((f) => [f.name, f.number ? Number(values[f.name]) : values[f.name]]));
    act(`${action.label}: done for ${name}.`, "POST", action.path.replace("{id}", encodeURIComponent(id)), body);
  };
  const input = (f) => element("input", { name: f.name, value: f.default, ...(f.number && { type: "number", required: "" }) });
  return element("form", { class: "controls", submit: submitted(send) },
    ...fields.map((f) => element("label", {}, f.label, input(f))),
    element("button", { "aria-label": `${action.label} ${name}` }, action.label));
}

function showRecords(collections, page) {
  reconcile($("#collections"), collections.map(({ name, count }) => ({ name, count, on: name === view.collection })), (c) => c.name,
    (c) => element("button", { "aria-pressed": c.on, click: () => look({ collection: c.name, offset: 0 }) }, `${c.name} ${c.count}`));

  const rows = page.records.map(({ id, value, actions = [] }) => ({ id, actions, fields: scalars(value) }));
  const acting = view.manifest.actions.some((action) => action.collection === view.collection);
  const columns = chooseColumns(rows).slice(0, acting ? 4 : 5);
  reconcile($("#records thead"), [["id", ...columns, ...(acting ? ["actions"] : [])]], () => "head",
    (names) => element("tr", {}, ...names.map((name) => element("th", { scope: "col" }, name))));
  reconcile($("#records tbody"),
    rows.map(({ id, actions, fields }) => ({ id, actions, acting, cells: columns.map((path) => fields.get(path) ?? "") })),
    (row) => row.id,
    ({ id, actions, cells }) => {
      const label = /^[0-9a-f]{64}$/.test(id) ? id.slice(0, 12) : shorten(id, 26);
      return element("tr", {},
        element("td", {}, element("button", { class: "link", title: id, "aria-haspopup": "dialog", click: () => openRecord(id) }, label)),
        ...cells.map((text) => element("td", { title: text }, text)),
        ...(acting ? [element("td", {}, ...actions.map((n) => actionForm(view.manifest.actions[n], id, label)))] : []));
    });

  $("#pages").hidden = page.count <= pageSize;
  $("#range").textContent = `${view.offset + 1}–${view.offset + rows.length} of ${page.count}`;
  $("#previous").ariaDisabled = view.offset === 0;
  $("#next").ariaDisabled = page.next === null;
}

$("#previous").onclick = () => look({ offset: Math.max(view.offset - pageSize, 0) });
$("#next").onclick = (event) => event.target.ariaDisabled === "true" || look({ offset: view.offset + pageSize });
$("#close-record").onclick = () => $("dialog").close();

// Journal

function showJournal({ requests }) {
  reconcile($("#journal tbody"), requests.reverse(), (e) => e.seq, (e) => {
    const tone = e.status === 0 || e.status >= 500 ? "bad" : e.status >= 400 ? "warn" : "good";
    const notes = [e.faultId && `fault ${e.faultId}`, e.branch && `on ${e.branch}`, e.accepted && e.checkpoint].filter(Boolean);
    return element("tr", {},
      element("td", {}, element("code", {}, timeOfDay(e.at))),
      element("td", { class: tone }, e.status || "dropped"),
      element("td", { title: e.path }, element("code", {}, `${e.method} ${e.path}`)),
      element("td", {}, e.operationId ?? "no route"),
      element("td", { class: "quiet" }, notes.join(", ")));
  });
}

$("#clear-journal").onclick = () => act("The journal is cleared.", "DELETE", "/requests");

// Clock

function showClock({ iso, frozen }) {
  view.frozen = frozen;
  $("#now").textContent = new Date(iso).toISOString().replace("T", " ").replace("Z", " UTC");
  $("#clock-state").textContent = frozen ? "frozen" : "running";
  $("#freeze").textContent = frozen ? "Run" : "Freeze";
}

$("#freeze").onclick = () => act(view.frozen ? "The clock runs." : "The clock is frozen.", "POST", "/clock", { freeze: !view.frozen });
$("#real-time").onclick = () => act("The clock is on real time.", "POST", "/clock", { reset: true });
$("#advance").onsubmit = submitted((change) => act(`The clock has moved by ${change.advance}.`, "POST", "/clock", change));
$("#set-clock").onsubmit = submitted((change) => act("The clock is set.", "POST", "/clock", change));

// Faults

function describeFault({ id, namespace, fromPreset, seen, hits, remaining, count, ...rule }) {
  const parts = Object.entries(rule).map(([name, v]) => (v === true ? name : `${name} ${typeof v === "object" ? JSON.stringify(v) : v}`));
  return [...parts, `${hits} hit`, remaining !== null && `${remaining} left`, namespace === "*" && "in all namespaces"].filter(Boolean).join(", ");
}

function showFaults({ faults }) {
  reconcile($("#faults ul"), faults, (f) => `${f.namespace} ${f.id}`, (f) => {
    const remove = () => act(`${f.id} is removed.`, "DELETE", `/faults?id=${encodeURIComponent(f.id)}`);
    return element("li", {},
      element("div", {}, element("code", {}, f.id), element("p", { class: "quiet" }, describeFault(f))),
      element("button", { "aria-label": `Remove ${f.id}`, click: remove }, "Remove"));
  });
}

$("#clear-faults").onclick = () => act("The namespace's faults are cleared.", "DELETE", "/faults");
$("#add-preset").onsubmit = submitted((fault) => act(`${fault.preset} is added.`, "POST", "/faults", fault));
$("#add-rule").onsubmit = submitted(({ operationId, status, delay, count, drop }) =>
  act("The rule is added.", "POST", "/faults", {
    operationId,
    status: Number(drop ? 0 : status),
    delay: delay || 0,
    count: count ? Number(count) : null,
    drop: Boolean(drop),
  }),
);

// Timeline

function showTimeline({ branches, checkpoints }) {
  fillSelect($("#branch"), Object.keys(branches), view.branch);
  const rows = checkpoints.slice(-view.checkpoints).reverse().map((checkpoint) => ({
    ...checkpoint,
    heads: Object.keys(branches).filter((name) => branches[name] === checkpoint.id),
  }));
  reconcile($("#timeline ul"), rows, (row) => row.id, ({ id, at, branch, records, heads }) => {
    const checkOut = () => act(`${view.branch} is at ${id}.`, "POST", `/branches/${view.branch}/checkout`, { checkpoint: id });
    return element("li", {},
      element("div", {},
        element("code", {}, id),
        ...heads.map((name) => element("span", { class: "head" }, name)),
        element("p", { class: "quiet" }, `${timeOfDay(at)} on ${branch}, ${records} ${records === 1 ? "record" : "records"}`)),
      element("button", { "aria-label": `Check out ${id}`, click: checkOut }, "Check out"));
  });
  $("#older").hidden = rows.length === checkpoints.length;
}

$("#older").onclick = () => look({ checkpoints: view.checkpoints + pageSize });
$("#checkpoint").onclick = () => act("A checkpoint is made.", "POST", "/checkpoints", { branch: view.branch });
$("#add-branch").onsubmit = submitted(async ({ name }, form) => {
  if ([...$("#branch").options].some((option) => option.value === name)) return tell("", `There is a branch ${name} already.`);
  // Main can be ahead of its newest checkpoint, and the emulator forks it as it is.
  const from = view.branch === "main" ? {} : await api("POST", "/checkpoints", { branch: view.branch }).catch(() => null);
  if (!from) return tell("", `The branch ${view.branch} is gone.`);
  if (await act(`The branch ${name} is made.`, "POST", `/branches/${name}`, { at: from.id })) {
    form.reset();
    look({ branch: name });
  }
});

// The whole page

async function loadService() {
  const [manifest, index, { presets }] = await Promise.all(["/ui/manifest", "/", "/faults/presets"].map((path) => api("GET", path)));
  document.title = $("#service").textContent = `${manifest.service} emulator`;
  $("#version").textContent = manifest.version;
  fillSelect($("#add-rule select"), ["", ...index.operations.map((operation) => operation.operationId)]);
  const select = $("#add-preset select");
  fillSelect(select, presets.map((preset) => preset.name));
  select.onchange = () => ($("#preset-description").textContent = presets.findLast((preset) => preset.name === select.value).description);
  select.onchange();
  view.manifest = manifest;
}

// load reads all that the page shows, and returns the function that shows it.
async function load() {
  if (!view.manifest) await loadService();
  const [{ namespaces }, timeline, clock, faults, journal] = await Promise.all(
    ["/namespaces", "/timeline", "/clock", "/faults", "/requests?limit=200"].map((path) => api("GET", path)),
  );
  // A reset, or a deletion, may have taken away what was being looked at.
  const branch = Object.hasOwn(timeline.branches, view.branch) ? view.branch : "main";
  const { collections } = await api("GET", `/state?fields=0&branch=${branch}`);
  const { name = "", count = 0 } = collections.find((c) => c.name === view.collection) ?? collections[0] ?? {};
  const offset = view.offset < count ? view.offset : 0;
  const page = name
    ? await api("GET", `/state/${encodeURIComponent(name)}?branch=${branch}&offset=${offset}&limit=${pageSize}`)
    : { records: [], count, next: null };
  return () => {
    Object.assign(view, { branch, collection: name, offset });
    fillSelect($("#namespace"), namespaces, view.namespace);
    showRecords(collections, page);
    showJournal(journal);
    showClock(clock);
    showFaults(faults);
    showTimeline(timeline);
  };
}

function lock(locked) {
  const changed = $("#unlock").hidden === locked;
  $("#unlock").hidden = !locked;
  $("main").hidden = $("nav").hidden = $("#scope").hidden = locked;
  if (changed) (locked ? $("#unlock input") : $("#records")).focus();
}

let refreshes = 0;

// Of refreshes that overlap, only the latest is shown.
async function refresh() {
  const mine = ++refreshes;
  try {
    const show = await load();
    if (mine !== refreshes) return;
    show();
    lock(false);
    $("#offline").textContent = "";
  } catch (error) {
    if (mine !== refreshes) return;
    if (error.status === 401) {
      if (view.key) tell("", "That is not the admin key.");
      lock(true);
    } else {
      $("#offline").textContent = error.status ? error.message : "The emulator does not answer.";
    }
  }
}

$("#unlock").onsubmit = submitted(({ key }, form) => {
  // A header is bytes, and the emulator compares them with the key in UTF-8.
  key = String.fromCharCode(...new TextEncoder().encode(key));
  sessionStorage.setItem(base, key);
  form.reset();
  tell("", "");
  look({ key });
});
$("#namespace").onchange = ({ target }) => {
  history.replaceState(null, "", `?namespace=${target.value}`);
  look({ namespace: target.value, branch: "main", offset: 0 });
};
$("#branch").onchange = ({ target }) => look({ branch: target.value, offset: 0 });

for (await refresh(); ; ) {
  await new Promise((resolve) => setTimeout(resolve, pollInterval));
  if ($("#live").checked && $("#unlock").hidden && !document.hidden) await refresh();
}
