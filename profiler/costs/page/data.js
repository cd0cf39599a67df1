// The report as `data.py` packed it, and its figures at the reader's sizes.

const data = JSON.parse(document.getElementById("data").textContent);
const { texts } = data;
// Each of `data.peaks` is a device, and the low and the high end of its peak. An unknown high end is null.
const devices = data.peaks.map(([device]) => device);

const shapes = data.shapes.map(([dtype, sizes, device, status]) => ({ dtype, sizes, device, status }));

// A label has no inputs, and only a top-level call gets a `call`.
const nodes = data.nodes.map(([, name, inputs, outputs]) => ({ name: texts[name], inputs, outputs, children: [] }));
data.nodes.forEach(([parent], index) => {
  nodes[index].parent = nodes[parent];
  nodes[parent]?.children.push(nodes[index]);
});

const calls = data.calls.map(([node, lastMoment, flops, attention, bytes, lacksFlops, lacksAttention, lacksBytes, ...about], index) => {
  const [module, source, reason] = about.map((text) => texts[text]);
  const costs = { flops, attention, bytes, lacksFlops, lacksAttention, lacksBytes, reason };
  const [measuredTime, flopRate, isCausal] = data.times[index] ?? [];
  const times = { measuredTime, flopRate, isCausal };
  return (nodes[node].call = { index, node: nodes[node], name: nodes[node].name, lastMoment, module, source, ...costs, ...times });
});

// What no work accounts for, such as an unobserved block, counts as part of the next call.
const callOfMoment = new Array(data.moments).fill(calls.at(-1));
calls.forEach((call, index) => callOfMoment.fill(call, (calls[index - 1]?.lastMoment ?? -1) + 1, call.lastMoment + 1));

const storages = data.storages.map(([first, last, bytes, shape, category, ...about]) => {
  const [name, module, mergedModule] = about.map((text) => texts[text]);
  return { first, last, bytes, shape: shapes[shape], category, name, module, mergedModule, maker: callOfMoment[first] };
});

const callsOf = (group) => (group.calls ??= group.runs.flatMap(([start, end]) => calls.slice(start, end)));

// `sizes` lacks a symbol whose box is empty. A figure that needs it is null.
const current = { sizes: new Map(), values: [], budget: null, isExact: false };

function setSizes(sizes) {
  current.sizes = sizes;
  current.values = [];
}

function valueOf(formula) {
  if (current.values[formula] === undefined) current.values[formula] = evaluate(data.formulas[formula], current.sizes);
  return current.values[formula];
}

function sumOf(items, getValue) {
  let sum = 0n;
  for (const item of items) {
    const value = getValue(item);
    if (value === null) return null;
    sum += value;
  }
  return sum;
}

function costsOf(members) {
  const sum = (key) => sumOf(members, (call) => valueOf(call[key]));
  return {
    count: members.length,
    flops: sum("flops"),
    attention: sum("attention"),
    bytes: sum("bytes"),
    lacksFlops: members.some((call) => call.lacksFlops),
    lacksAttention: members.some((call) => call.lacksAttention),
    lacksBytes: members.some((call) => call.lacksBytes),
    lacksAny: members.some((call) => call.reason),
    ...timesOf(members),
  };
}

// As `costsOf` its calls, from the sums that came with the page.
function costsOfGroup(group) {
  const [flops, attention, bytes] = group.formulas.map(valueOf);
  const { lacksFlops, lacksAttention, lacksBytes, measuredTime } = group;
  const lacks = { lacksFlops, lacksAttention, lacksBytes, lacksAny: lacksFlops || lacksAttention || lacksBytes };
  return { count: callsOf(group).length, flops, attention, bytes, ...lacks, ...timesOf(callsOf(group)), measuredTime };
}

// Lists of the calls that have one operator and the same shapes.
const likeCalls = (members) => [...Map.groupBy(members, ({ name, node }) => `${name} ${node.inputs} ${node.outputs}`).values()];

function shapeText({ dtype, sizes }, { asFormulas = false } = {}) {
  const dims = sizes?.map((size) => (asFormulas ? null : valueOf(size)) ?? data.formulas[size]);
  return `${dtype}[${dims?.join(", ") ?? "?"}]`;
}
