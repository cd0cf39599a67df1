// The call tree. A branch is built when it is first opened, so that a large trace loads at once.

const TENSORS_AT_A_TIME = 8;
const ROWS_OPENED = 60;
const ROWS_BEFORE_A_TARGET = 5;
const MAYBE =
  "a subclass answers for its sizes or strides, or it once held a symbol. Only asking would tell whether " +
  "they are symbolic, and the answer may be unknown.";

const treeRows = new Map(); // From each row that was built to its node.
const isLabel = (node) => !node.inputs;

function tensorChip(place) {
  const shape = shapes[place];
  const title = shape.status === "maybe" ? `Maybe symbolic: ${MAYBE}` : shapeText(shape, { asFormulas: true });
  const text = shapeText(shape) + (devices.length > 1 ? ` ${shape.device}` : "") + (shape.status === "maybe" ? " maybe symbolic" : "");
  return element("span", { class: "tensor", "data-status": shape.status, title }, text);
}

function signature({ inputs, outputs }) {
  const lists = [inputs, outputs].map((places) => {
    const list = element("span", {});
    appendInBatches(list, places, tensorChip, TENSORS_AT_A_TIME);
    return list;
  });
  return [lists[0], outputs.length ? " \u2192" : "", lists[1]];
}

function callsUnder(node) {
  if (!node.calls) {
    node.calls = [];
    for (const pending = [node]; pending.length; ) {
      const next = pending.pop();
      if (next.call) node.calls.push(next.call);
      else for (const child of next.children) pending.push(child);
    }
  }
  return node.calls;
}

function fillRow(row, node) {
  const text = element("span", { class: "call" }, element(isLabel(node) ? "b" : "bdi", {}, node.name));
  if (!isLabel(node)) text.append(...signature(node));
  if (node.call) text.append(" ", faint([node.call.module, node.call.source].filter(Boolean).join(" \u00b7 ")));
  if (node.call?.reason) text.append(" ", element("span", { class: "unknown" }, node.call.reason));
  const costs = isLabel(node) || node.call ? costsOf(callsUnder(node)) : null;
  row.replaceChildren(text, ...costColumns().map((column) => element("span", {}, costs ? column.cell(costs) : "")));
  return row;
}

function branch(node) {
  const row = fillRow(element(node.children.length ? "summary" : "div", { class: "row" }), node);
  treeRows.set((node.row = row), node);
  if (!node.children.length) return row;
  const details = element("details", {}, row, (node.inside = element("div", {})));
  details.ontoggle = () => node.inside.hasChildNodes() || showChildren(node, 0);
  return details;
}

function showChildren(node, start, count = ROWS_AT_A_TIME) {
  const earlier = () => showChildren(node, Math.max(start - ROWS_AT_A_TIME, 0), count + ROWS_AT_A_TIME);
  node.inside.replaceChildren(start ? button(`${inFull(start)} earlier`, earlier, { class: "more" }) : "");
  appendInBatches(node.inside, node.children, branch, count, start);
}

function reveal(target) {
  const path = [];
  for (let node = target; node.parent; node = node.parent) path.unshift(node);
  for (const node of path) {
    const { parent } = node;
    if (!node.row?.isConnected) showChildren(parent, Math.max(parent.children.indexOf(node) - ROWS_BEFORE_A_TARGET, 0), 4 * ROWS_BEFORE_A_TARGET);
    if (parent.row) parent.row.parentNode.open = true;
  }
  find("#tree .found")?.classList.remove("found");
  target.row.classList.add("found");
  if (!target.children.length) target.row.tabIndex = -1;
  target.row.focus({ preventScroll: true });
  target.row.scrollIntoView({ block: "center" });
}

const nodeLink = (node) => button(node.name, () => reveal(node), { class: "link", title: "Show in the call tree" });
const callLink = (call) => nodeLink(call.node);

// So that `all_reduce` finds `c10d::allreduce_`.
const searchable = (text) => text.toLowerCase().replaceAll("_", "");

function search() {
  const words = searchable(find("#search").value).split(/\s+/).filter(Boolean);
  const about = (node) => [node.call?.module, node.call?.source].filter(Boolean).join(" \u00b7 ");
  const matches = (node) => words.every((word) => (node.searched ??= searchable(`${node.name} ${about(node)}`)).includes(word));
  const found = words.length ? nodes.slice(1).filter(matches) : [];
  find("#found-count").textContent = words.length ? `${inFull(found.length)} found` : "";
  find("#matches").replaceChildren();
  appendInBatches(find("#matches"), found, (node) => element("li", {}, nodeLink(node), " ", faint(about(node))), ROWS_AT_FIRST);
}

function buildTree() {
  find("#tree .heading").append(...costColumns().map(({ title }) => element("span", {}, title)));
  find("#maybe").hidden = !shapes.some((shape) => shape.status === "maybe");
  find("#maybe").append(` means that ${MAYBE}`);
  find("#search").oninput = search;
  nodes[0].inside = find("#branches");
  showChildren(nodes[0], 0, ROWS_AT_FIRST);

  // Labels are opened, the outermost first, while the tree stays short.
  for (const node of nodes[0].children.length <= ROWS_AT_FIRST ? treeRows.values() : []) {
    if (isLabel(node) && node.children.length && treeRows.size + node.children.length <= ROWS_OPENED) {
      showChildren(node, 0);
      node.row.parentNode.open = true;
    }
  }
}

function showTree() {
  for (const [row, node] of treeRows) row.isConnected ? fillRow(row, node) : treeRows.delete(row);
}
