// Memory over time, and what is live at the chosen call.

const memory = {
  device: data.fit.devices[0],
  chosen: null, // The index of a call, or null for the peak.
  profile: null,
  table: new Table(find("#live"), "bytes"),
};

// For each call, the moment at which it has the most on the device, and how much that is.
// Moments are counted from the one before the run.
function memoryProfile(device) {
  const own = storages.filter((storage) => storage.shape.device === device);
  if (own.some((storage) => valueOf(storage.bytes) === null)) return { own };
  const changes = new Array(data.moments + 2).fill(0n);
  const stacks = data.categories.map(() => new Float64Array(data.moments + 2));
  for (const { first, last, bytes, category } of own) {
    const size = valueOf(bytes);
    changes[first + 1] += size;
    changes[last + 2] -= size;
    stacks[category][first + 1] += Number(size);
    stacks[category][last + 2] -= Number(size);
  }
  const highs = [];
  for (let moment = 0, level = 0n; moment <= data.moments; moment++) {
    level += changes[moment];
    if (moment) for (const stack of stacks) stack[moment] += stack[moment - 1];
    const index = callOfMoment[Math.max(moment - 1, 0)]?.index ?? 0;
    if (!highs[index] || level > highs[index].level) highs[index] = { index, moment, level };
  }
  return { own, stacks, highs, peak: highest(highs) };
}

const highest = (highs) => highs.reduce((a, b) => (b.level > a.level ? b : a));

function buildMemory() {
  const select = find("#device");
  select.append(...devices.map((device) => new Option(device, device, false, device === memory.device)));
  select.parentNode.hidden = devices.length < 2;
  select.onchange = () => {
    Object.assign(memory, { device: select.value, chosen: null });
    refresh();
  };
  find("#to-peak").onclick = () => choose(null);
  find("#moment").max = calls.length - 1;
  find("#moment").oninput = () => choose(find("#moment").valueAsNumber);
  find("#grouping").onchange = showLive;
}

function showMemory() {
  const profile = (memory.profile = memoryProfile(memory.device));
  find("#memory").hidden = !devices.length;
  find("#memory .body").hidden = !profile.highs;
  find("#memory .asks").textContent = profile.highs ? "" : `${askForSizes(profile.own.map((each) => each.bytes))} to see this.`;
  if (!profile.highs) return;
  find("#timeline").hidden = !calls.length;
  if (calls.length) drawMemoryChart(find("#timeline figure"), profile);
  choose(memory.chosen);
}

function drawMemoryChart(holder, { stacks, highs, peak }) {
  const budget = data.fit.devices.includes(memory.device) ? current.budget : null;
  const titles = { title: `Memory on ${memory.device} over time`, xTitle: "top-level calls" };
  const chart = linearChart(holder, { ...titles, low: 0, high: calls.length, most: Number(peak.level), unit: "B", budget, height: 250 });
  const { svg, x, y, left, right } = chart;

  // Where calls outnumber pixels, a step stands for the highest of several.
  const stride = Math.ceil(calls.length / (right - left));
  const steps = [];
  for (let start = 0; start < calls.length; start += stride) steps.push(highest(highs.slice(start, start + stride)));
  const heights = steps.map(() => 0);
  const bands = STACKING.map((category) => {
    const outline = steps.map(({ moment }, index) => {
      heights[index] += stacks[category][moment];
      return `V${y(heights[index]).toFixed(1)}H${x(Math.min((index + 1) * stride, calls.length)).toFixed(1)}`;
    });
    return element("path", { class: `band category-${category}`, d: `M${left},${chart.floor}${outline.join("")}V${chart.floor}Z` });
  });
  svg.append(...bands.reverse());
  chart.drawBudget();
  const cursor = chart.add("path", { class: "cursor" });
  const dot = chart.add("circle", { class: "dot", r: 5, cx: x(peak.index + 0.5), cy: y(Number(peak.level)) });
  const reading = element("figcaption", { class: "faint" });

  function pointedAt(event) {
    if (event.target === dot) return peak;
    const index = Math.floor(((chart.pointerX(event) - left) / (right - left)) * calls.length / stride);
    return steps[Math.min(Math.max(index, 0), steps.length - 1)];
  }
  memory.point = ({ index, level }) => {
    cursor.setAttribute("d", `M${x(index + 0.5)},${chart.ceiling}V${chart.floor}`);
    reading.textContent = `${withUnit(level, "B")} in call ${inFull(index)}, ${calls[index].name}`;
  };
  svg.onpointermove = (event) => memory.point(pointedAt(event));
  svg.onpointerleave = () => memory.point(chosenHigh());
  svg.onclick = (event) => choose(pointedAt(event) === peak ? null : pointedAt(event).index);
  holder.replaceChildren(svg, reading);
}

// From the bottom, what stays longest.
const STACKING = ["parameters", "inputs and buffers", "optimizer state", "gradients", "activations", "other temporaries"].map(
  (title) => data.categories.indexOf(title),
);

const chosenHigh = () => memory.profile.highs[memory.chosen] ?? memory.profile.peak;
const swatch = (category) => element("span", { class: `swatch category-${category}` }, data.categories[category]);
const bytesOf = (members) => sumOf(members, (storage) => valueOf(storage.bytes));

function choose(index) {
  memory.chosen = index;
  const high = chosenHigh();
  const call = calls[high.index];
  memory.live = memory.profile.own.filter(({ first, last }) => first < high.moment && high.moment <= last + 1);
  const when = high === memory.profile.peak ? "At the peak" : `In call ${inFull(high.index)}`;
  const where = call ? [", during ", callLink(call), call.module && " in ", call.module && code(call.module), ` at ${call.source}`] : [];
  const held = `: ${inFull(high.level)} bytes in ${counted(memory.live.length, "tensor")}`;
  find("#chosen").replaceChildren(element("b", {}, when), held, ...where);
  find("#to-peak").disabled = high === memory.profile.peak;
  find("#moment").value = high.index;
  if (call) memory.point(high);
  const present = STACKING.filter((category) => memory.profile.own.some((storage) => storage.category === category));
  const legend = present.map((category) => {
    const bytes = bytesOf(memory.live.filter((storage) => storage.category === category));
    return element("li", {}, swatch(category), " ", element("b", {}, figure(bytes, "B")));
  });
  find("#categories").replaceChildren(...legend);
  showLive();
}

const fileAndLine = (source) => element("span", { class: "whole", title: source }, source.split("/").at(-1));

const tensorColumns = () => [
  textColumn("tensor", (row) => row.storage.name, (row) => row.storage.name || faint("no name")),
  figureColumn("bytes", "size", "B"),
  textColumn("shape", (row) => shapeText(row.storage.shape), (row) => element("span", { class: "whole" }, shapeText(row.storage.shape))),
  textColumn("category", (row) => row.storage.category, (row) => swatch(row.storage.category)),
  ...(data.groups.modules.length ? [textColumn("module", (row) => row.storage.module)] : []),
  textColumn("made by", (row) => row.storage.first, ({ storage }) => (storage.maker ? callLink(storage.maker) : faint("an input"))),
  textColumn("source", (row) => row.storage.maker?.source ?? "", (row) => fileAndLine(row.storage.maker?.source ?? "")),
];
const tensorRows = (members) => members.map((storage) => ({ storage, size: valueOf(storage.bytes) }));

const GROUPINGS = {
  module: (storage) => storage.mergedModule || "(no module)",
  "source line": (storage) => storage.maker?.source ?? "(inputs)",
  category: (storage) => data.categories[storage.category],
};

function showLive() {
  const grouping = find("#grouping").value;
  if (!GROUPINGS[grouping]) return memory.table.draw(tensorColumns(), tensorRows(memory.live));
  const rows = [...Map.groupBy(memory.live, GROUPINGS[grouping])].map(([name, members]) => {
    const details = () => [subTable(tensorColumns(), tensorRows(members))];
    return { name, count: members.length, size: bytesOf(members), details };
  });
  const share = shareColumn("share", (row) => row.size, chosenHigh().level);
  memory.table.draw([textColumn(grouping, (row) => row.name), figureColumn("bytes", "size", "B"), share, countColumn("tensors", "count")], rows);
}
