// Everything that comes from the emulator enters the page through element(),
// as text. Nothing here parses markup.

const $ = (selector) => document.querySelector(selector);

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

// reconcileList is reconcile for a list whose rows can be clicked. While the pointer is
// over it, a poll adds, removes and moves no row, so that a click hits what was aimed at.
function reconcileList(parent, items, keyOf, build, polled) {
  const held = polled && parent.matches(":hover");
  const fresh = new Map(items.map((item) => [keyOf(item), item]));
  const shown = held ? [...parent.children].map((node) => fresh.get(node.key) ?? JSON.parse(node.content)) : items;
  parent.closest("section").classList.toggle("held", String(shown.map(keyOf)) !== String([...fresh.keys()]));
  reconcile(parent, shown, keyOf, build);
}

function fillSelect(select, values, selected = select.value) {
  reconcile(select, values, String, (value) => element("option", { value }, value || "any"));
  if (values.includes(selected) && select.value !== selected) select.value = selected;
}

const submitted = (handle) => (event) => {
  event.preventDefault();
  handle(Object.fromEntries(new FormData(event.target)), event.target);
};
const shorten = (text, length) => (text.length > length ? text.slice(0, length) + "…" : text);
const timeOfDay = (iso) => new Date(iso).toISOString().slice(11, 23);

const shortID = (id) => (/^(sha256:)?[0-9a-f]{64}$/.test(id) ? id.replace("sha256:", "").slice(0, 12) : shorten(id, 26));
const dateAndTime = (iso) => new Date(iso).toISOString().replace("T", " ").replace("Z", " UTC");
const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
