// The table of requests.

// While the records are searched, the journal has only the requests that mention the
// search or one of the records found.
function loadJournal(rows) {
  const about = view.search ? [view.search, ...rows.map((row) => row.id)] : [];
  return get("/ui/journal", [["limit", view.requests], ["filter", view.filter], ...about.map((text) => ["about", text])]);
}

function requestRow(e) {
  const tone = e.status === 0 || e.status >= 500 ? "bad" : e.status >= 400 ? "warn" : "good";
  const notes = [e.faultId && `fault ${e.faultId}`, e.branch && `on ${e.branch}`, e.accepted && e.checkpoint].filter(Boolean);
  // Tab skips these hundreds of links. The search field does the same from the keyboard.
  const link = ([kind, id]) =>
    element("button", { class: "link", tabindex: -1, title: `${kind} ${id}`, click: () => search(id) }, shortID(id));
  return element("tr", {},
    element("td", {}, element("code", {}, timeOfDay(e.at))),
    element("td", { class: tone }, e.status || "dropped"),
    element("td", { title: e.path }, element("code", {}, `${e.method} ${e.path}`)),
    element("td", {}, e.operationId ?? "no route"),
    element("td", {}, ...Object.entries(e.ids ?? {}).map(link)),
    element("td", { class: "quiet" }, notes.join(", ")));
}

function showJournal({ requests, count: total, size }, polled) {
  reconcileList($("#journal tbody"), requests.reverse(), (e) => e.seq, requestRow, polled);
  const selecting = view.search || view.filter;
  const scope = view.search ? `about ${shortID(view.search)}` : view.filter ? "found" : `(it keeps the last ${size.toLocaleString("en")})`;
  $("#journal-range").textContent = `${requests.length < total ? `${requests.length} of ` : ""}${count(total, "request")} ${scope}`;
  $("#journal .empty").textContent = selecting ? "No request matches." : "No request has come yet.";
  $("#older-requests").hidden = requests.length === total;
}

$("#filter").oninput = ({ target }) => look({ filter: target.value, requests: journalPageSize });
$("#older-requests").onclick = () => look({ requests: view.requests + journalPageSize });
$("#clear-journal").onclick = () => act("The journal is cleared.", "DELETE", "/requests");
