// Loading and showing the whole page.

const pollInterval = 1000;

async function loadService() {
  const [manifest, index, { presets }] = await Promise.all(["/ui/manifest", "/", "/faults/presets"].map((path) => get(path)));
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
  const [{ namespaces }, timeline, clock, faults] = await Promise.all(["/namespaces", "/timeline", "/clock", "/faults"].map((path) => get(path)));
  // A reset may have taken away the branch that was being looked at.
  const branch = Object.hasOwn(timeline.branches, view.branch) ? view.branch : "main";
  const [records, openRecord] = await Promise.all([loadRecords(branch), loadOpenRecord(branch)]);
  const journal = await loadJournal(records.rows);
  return (polled) => {
    view.branch = branch;
    fillSelect($("#namespace"), namespaces, view.namespace);
    showRecords(records, polled);
    showOpenRecord(openRecord);
    showJournal(journal, polled);
    showClock(clock);
    showFaults(faults, polled);
    showTimeline(timeline, polled);
  };
}

function lock(locked) {
  const changed = $("#unlock").hidden === locked;
  $("#unlock").hidden = !locked;
  $("main").hidden = $("nav").hidden = $("#scope").hidden = locked;
  if (locked) document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  if (changed) (locked ? $("#unlock input") : $("#records")).focus();
}

function showFailure(error) {
  $("#offline").textContent = "";
  if (error.status === 401) {
    if (view.key) tell("", "That is not the admin key.");
    lock(true);
  } else if (error.status === 410) {
    tell("", `The namespace ${view.namespace} has been deleted, or has not been used yet.`);
    chooseNamespace("default");
  } else {
    $("#offline").textContent = `${describeError(error)} What the page shows may be out of date.`;
  }
}

let refreshes = 0;
let settled = 0; // the latest refresh that has ended

// Of refreshes that overlap, only the latest is shown. polled says that the user did not cause it.
async function refresh(polled = false) {
  const mine = ++refreshes;
  try {
    const show = await load();
    if (mine !== refreshes) return;
    lock(false);
    show(polled);
    $("#offline").textContent = "";
  } catch (error) {
    if (mine === refreshes) showFailure(error);
  } finally {
    if (mine === refreshes) settled = mine;
  }
}

function chooseNamespace(namespace) {
  history.replaceState(null, "", `?namespace=${namespace}`);
  look({ namespace, branch: "main", offset: 0 });
}

$("#unlock").onsubmit = submitted(({ key }, form) => {
  // A header is bytes, and the emulator compares them with the key in UTF-8.
  key = String.fromCharCode(...new TextEncoder().encode(key));
  sessionStorage.setItem(base, key);
  form.reset();
  tell("", "");
  look({ key });
});
$("#namespace").onchange = ({ target }) => chooseNamespace(target.value);
$("#branch").onchange = ({ target }) => look({ branch: target.value, offset: 0 });

for (await refresh(); ; ) {
  await new Promise((resolve) => setTimeout(resolve, pollInterval));
  if (settled === refreshes && $("#live").checked && $("#unlock").hidden && !document.hidden) await refresh(true);
}
