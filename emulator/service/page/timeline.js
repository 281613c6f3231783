// Checkpoints and branches.

function checkpointRow(checkpoint) {
  const { id, at, branch, records, heads, manual, label } = checkpoint;
  return element("li", {},
    element("div", {},
      element("code", {}, id),
      ...heads.map((name) => element("span", { class: "head" }, name)),
      ...(manual ? [element("p", { class: "manual" }, `★ ${label ?? "Made by hand"}`)] : []),
      element("p", { class: "quiet" }, `${timeOfDay(at)} on ${branch}, ${count(records, "record")}`)),
    element("button", { "aria-label": `Check out ${id}`, "aria-haspopup": "dialog", click: () => confirmCheckout(checkpoint) }, "Check out"));
}

function showTimeline({ branches, checkpoints }, polled) {
  fillSelect($("#branch"), Object.keys(branches), view.branch);
  const listed = checkpoints.filter((checkpoint) => checkpoint.manual || !view.manualOnly);
  const rows = listed.slice(-view.checkpoints).reverse().map((checkpoint) => ({
    ...checkpoint,
    heads: Object.keys(branches).filter((name) => branches[name] === checkpoint.id),
  }));
  reconcileList($("#timeline ul"), rows, (row) => row.id, checkpointRow, polled);
  $("#older").hidden = rows.length === listed.length;
}

// describeCheckout returns a sentence for each thing that a checkout would do.
function describeCheckout({ effects, clock, currentClock }) {
  const records = effects.map(({ collection, removed, changed, restored }) => {
    const counts = [[removed, "removed"], [changed, "changed back"], [restored, "brought back"]].filter(([n]) => n > 0);
    return `${collection}: ${counts.map(([n, what]) => `${count(n, "record")} ${what}`).join(", ")}.`;
  });
  const state = clock.frozen ? "frozen" : "running";
  return [
    ...(records.length ? records : ["No record changes."]),
    "Whatever is running on the branch is ended: containers' programs, waits and streams.",
    clock.iso === currentClock.iso && clock.frozen === currentClock.frozen
      ? "The clock stays as it is."
      : `The clock of every branch goes from ${dateAndTime(currentClock.iso)} to ${dateAndTime(clock.iso)}, ${state}.`,
  ];
}

async function confirmCheckout({ id, label }) {
  const { branch } = view;
  const preview = await get("/ui/checkout", { branch, checkpoint: id }).catch((error) => tell("", describeError(error)));
  if (!preview) return;
  $("#checkout-title").textContent = `Put ${branch} back at ${id}${label ? ` (${label})` : ""}?`;
  $("#checkout ul").replaceChildren(...describeCheckout(preview).map((text) => element("li", {}, text)));
  $("#confirm-checkout").onclick = () => {
    $("#checkout").close();
    act(`${branch} is at ${id}.`, "POST", `/branches/${branch}/checkout`, { checkpoint: id });
  };
  $("#checkout").showModal();
}

$("#cancel-checkout").onclick = () => $("#checkout").close();
$("#older").onclick = () => look({ checkpoints: view.checkpoints + pageSize });
$("#manual-only").onchange = ({ target }) => look({ manualOnly: target.checked });
$("#add-checkpoint").onsubmit = submitted(oncePerPress()(async ({ label }, form) => {
  if (await act("A checkpoint is made.", "POST", "/checkpoints", { branch: view.branch, label })) form.reset();
}));
$("#add-branch").onsubmit = submitted(async ({ name }, form) => {
  if ([...$("#branch").options].some((option) => option.value === name)) return tell("", `There is a branch ${name} already.`);
  // Main can be ahead of its newest checkpoint, and the emulator forks it as it is.
  const from = view.branch === "main" ? {} : await api("POST", "/checkpoints", { branch: view.branch, label: `The start of ${name}` }).catch(() => null);
  if (!from) return tell("", `The branch ${view.branch} is gone.`);
  if (await act(`The branch ${name} is made.`, "POST", `/branches/${name}`, { at: from.id })) {
    form.reset();
    look({ branch: name });
  }
});
