// The call tree. A branch is built when it is first opened, so that a large trace loads at once.

const ROWS_AT_A_TIME = 200;
const TENSORS_AT_A_TIME = 12;
const LABELS_OPENED = 40;

// Appends some of the items, and a button for the next ones.
function appendInBatches(holder, items, build, batchSize, start = 0) {
  const end = start + batchSize;
  holder.append(...items.slice(start, end).map(build));
  if (end >= items.length) return;
  const more = element("button", {}, `${inFull(items.length - end)} more`);
  more.onclick = (event) => {
    event.preventDefault();
    more.remove();
    appendInBatches(holder, items, build, ROWS_AT_A_TIME, end);
  };
  holder.append(more);
}

// `live(cell, getValue, unit)` keeps a cell up to date as the sizes change.
function buildTree({ nodes, tensors, peak_memory }, holder, live) {
  const showsDevices = Object.keys(peak_memory).length > 1;
  const isLabel = (node) => !node.inputs;
  for (const node of nodes) node.children = [];
  for (const node of nodes.slice(1)) nodes[node.parent].children.push(node);
  let toOpen = LABELS_OPENED;

  function cost(node, column, sizes) {
    let sum = 0n;
    for (const pending = [node]; pending.length; ) {
      const next = pending.pop();
      if (next.costs) sum += evaluate(next.costs[column], sizes);
      else for (const child of next.children) pending.push(child);
    }
    return sum;
  }

  function tensorList(places) {
    const list = element("span", {});
    const chip = (place) => {
      const [text, status, device] = tensors[place];
      const attributes = { class: "tensor", "data-status": status, title: `symbolic: ${status.replace("_", " ")}` };
      return element("span", attributes, showsDevices ? `${text} ${device}` : text);
    };
    appendInBatches(list, places, chip, TENSORS_AT_A_TIME);
    return list;
  }

  function row(node, tag) {
    const call = element("span", { class: "call" }, element(isLabel(node) ? "b" : "bdi", {}, node.name));
    if (!isLabel(node)) call.append(tensorList(node.inputs), node.outputs.length ? " \u2192" : "", tensorList(node.outputs));
    const cells = ["FLOP", "B"].map((unit, column) => {
      const cell = element("span", {});
      return isLabel(node) || node.costs ? live(cell, (sizes) => cost(node, column, sizes), unit) : cell;
    });
    return element(tag, { class: "row" }, call, ...cells);
  }

  function branch(node) {
    if (!node.children.length) return row(node, "div");
    const inside = element("div", {});
    const details = element("details", {}, row(node, "summary"), inside);
    const fill = () => inside.hasChildNodes() || appendInBatches(inside, node.children, branch, ROWS_AT_A_TIME);
    details.ontoggle = fill;
    details.open = isLabel(node) && toOpen-- > 0;
    if (details.open) fill();
    return details;
  }

  appendInBatches(holder, nodes[0].children, branch, ROWS_AT_A_TIME);
}
