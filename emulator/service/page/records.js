// The table of records, and the dialog that shows one.

// chooseColumns prefers the fields that tell records apart at a glance.
function chooseColumns(rows) {
  const paths = [...new Set(rows.flatMap(({ id, fields }) => fields.filter((f) => f.text !== id).map((f) => f.path)))];
  const telling = [/^(name|tags)$/i, /(^|\.)(state|status)$/i, /(^|\.)image$/i].map((pattern) => paths.find((path) => pattern.test(path)));
  return [...new Set([...telling.filter(Boolean), ...paths])];
}

// An action can remove its record, which brings the next row's button under the pointer.
const actOnce = oncePerPress();

function actionForm(action, id, name) {
  const fields = action.fields ?? [];
  const send = (values) => {
    const body = Object.fromEntries(fields.map((f) => [f.name, f.number ? Number(values[f.name]) : values[f.name]]));
    return act(`${action.label}: done for ${name}.`, "POST", action.path.replace("{id}", encodeURIComponent(id)), body);
  };
  const input = (f) => element("input", { name: f.name, value: f.default, ...(f.number && { type: "number", required: "" }) });
  return element("form", { class: "controls", submit: submitted(actOnce(send)) },
    ...fields.map((f) => element("label", {}, f.label, input(f))),
    element("button", { "aria-label": `${action.label} ${name}` }, action.label));
}

function loadRecords(branch) {
  const { collection, search, sort, offset } = view;
  return get("/ui/rows", { branch, collection, search, sort, offset, ...(view.descending && { descending: 1 }) });
}

// Choosing a column sorts by it, then the other way round, and then by age again.
function columnHeading({ name, order }) {
  const next = { none: { sort: name, descending: false }, ascending: { descending: true }, descending: { sort: "" } }[order];
  return element("th", { scope: "col", "aria-sort": order },
    name === "actions" ? name : element("button", { "aria-label": `Sort by ${name}`, click: () => look({ ...next, offset: 0 }) }, name));
}

function recordRow({ id, collection, actions, cells }) {
  const label = shortID(id);
  const open = () => look({ record: { collection, id } });
  return element("tr", {},
    element("td", {}, element("button", { class: "link", title: id, "aria-haspopup": "dialog", click: open }, label)),
    ...cells.map((text) => element("td", { title: text }, text)),
    ...(actions ? [element("td", { class: "actions" }, ...actions.map((n) => actionForm(view.manifest.actions[n], id, label)))] : []));
}

function showRecords({ collections, collection, rows, count, offset }, polled) {
  Object.assign(view, { collection, offset });
  reconcile($("#collections"), collections.map(({ name, count }) => ({ name, count, on: name === collection })), (c) => c.name,
    (c) => element("button", { "aria-pressed": c.on, click: () => look({ collection: c.name, sort: "", offset: 0 }) }, `${c.name} ${c.count}`));

  const acting = view.manifest.actions.some((action) => action.collection === collection);
  const columns = chooseColumns(rows).slice(0, acting ? 4 : 5);
  const order = (name) => (name !== view.sort ? "none" : view.descending ? "descending" : "ascending");
  const headings = ["id", ...columns, ...(acting ? ["actions"] : [])].map((name) => ({ name, order: order(name) }));
  reconcile($("#records thead"), [headings], () => "head", (all) => element("tr", {}, ...all.map(columnHeading)));
  const cell = (fields, path) => fields.find((f) => f.path === path)?.text ?? "";
  reconcileList($("#records tbody"),
    rows.map(({ id, actions, fields }) => ({ id, collection, actions: acting && actions, cells: columns.map((path) => cell(fields, path)) })),
    (row) => row.id, recordRow, polled);

  $("#records .empty").textContent = view.search ? "No record matches." : "This collection has no records.";
  $("#pages").hidden = count <= pageSize;
  $("#range").textContent = `${offset + 1}–${offset + rows.length} of ${count}`;
  $("#previous").ariaDisabled = offset === 0;
  $("#next").ariaDisabled = offset + rows.length >= count;
}

// loadOpenRecord gives the text of the open record, or null if none is open.
async function loadOpenRecord(branch) {
  if (!view.record) return null;
  try {
    return JSON.stringify(await get("/ui/record", { branch, ...view.record }), null, 2);
  } catch (error) {
    if (error.status === 404) return "This record no longer exists.";
    throw error;
  }
}

function showOpenRecord(text) {
  if (text === null || !view.record) return;
  $("#record-title").textContent = view.record.id;
  if ($("#record pre").textContent !== text) $("#record pre").textContent = text; // which would end a selection
  if (!$("#record").open) $("#record").showModal();
}

function search(text) {
  $("#search").value = text;
  look({ search: text.trim(), offset: 0 });
}

$("#search").oninput = ({ target }) => look({ search: target.value.trim(), offset: 0 });
$("#previous").onclick = () => look({ offset: Math.max(view.offset - pageSize, 0) });
$("#next").onclick = (event) => event.target.ariaDisabled === "true" || look({ offset: view.offset + pageSize });
$("#close-record").onclick = () => $("#record").close();
$("#record").onclose = () => (view.record = null);
