// The clock and the faults.

function showClock({ iso, frozen }) {
  view.frozen = frozen;
  $("#now").textContent = dateAndTime(iso);
  $("#clock-state").textContent = frozen ? "frozen" : "running";
  $("#freeze").textContent = frozen ? "Run" : "Freeze";
}

// instant completes a time in UTC that may be cut short anywhere after its year, in the form
// that the page shows. The emulator reads any other text, and a bare number as milliseconds.
function instant(text) {
  const parts = /^(\d{4})(?:-(\d\d)(?:-(\d\d)(?:[ T](\d\d:\d\d)(:\d\d(?:\.\d+)?)?)?)?)?(?: UTC)?$/.exec(text);
  if (!parts) return text;
  const [, year, month = "01", day = "01", time = "00:00", seconds = ":00"] = parts;
  return `${year}-${month}-${day}T${time}${seconds}Z`;
}

$("#freeze").onclick = () => act(view.frozen ? "The clock runs." : "The clock is frozen.", "POST", "/clock", { freeze: !view.frozen });
$("#real-time").onclick = () => act("The clock is on real time.", "POST", "/clock", { reset: true });
$("#advance").onsubmit = submitted((change) => act(`The clock has moved by ${change.advance}.`, "POST", "/clock", change));
$("#set-clock").onsubmit = submitted(({ set }) => act("The clock is set.", "POST", "/clock", { set: instant(set.trim()) }));

const removeOnce = oncePerPress();

function describeFault({ id, namespace, fromPreset, seen, hits, remaining, count, ...rule }) {
  const parts = Object.entries(rule).map(([name, v]) => (v === true ? name : `${name} ${typeof v === "object" ? JSON.stringify(v) : v}`));
  return [...parts, `${hits} hit`, remaining !== null && `${remaining} left`, namespace === "*" && "in all namespaces"].filter(Boolean).join(", ");
}

function showFaults({ faults }, polled) {
  reconcileList($("#faults ul"), faults, (f) => `${f.namespace} ${f.id}`, (f) => {
    const remove = removeOnce(() => act(`${f.id} is removed.`, "DELETE", "/faults", undefined, { id: f.id }));
    return element("li", {},
      element("div", {}, element("code", {}, f.id), element("p", { class: "quiet" }, describeFault(f))),
      element("button", { "aria-label": `Remove ${f.id}`, click: remove }, "Remove"));
  }, polled);
}

$("#clear-faults").onclick = () => act("The namespace's faults are cleared.", "DELETE", "/faults");
$("#add-preset").onsubmit = submitted(oncePerPress()((fault) => act(`${fault.preset} is added.`, "POST", "/faults", fault)));
$("#add-rule").onsubmit = submitted(oncePerPress()(({ operationId, status, delay, count, drop }) =>
  act("The rule is added.", "POST", "/faults", {
    operationId,
    status: Number(drop ? 0 : status),
    delay: delay || 0,
    count: count ? Number(count) : null,
    drop: Boolean(drop),
  }),
));
