// Puts the page together, and redraws it when a size changes.

const TABLE_ROWS = 12;
const CURVE_POINTS = 48n;
const data = JSON.parse(document.getElementById("data").textContent);
const find = (selector) => document.querySelector(selector);
const devices = Object.keys(data.peak_memory);
const sizes = new Map([
  ...Object.entries(data.bindings).map(([name, value]) => [name, BigInt(value)]),
  ...data.symbols.map((symbol) => [symbol.name, BigInt(symbol.value)]),
]);
const updates = [];

function live(cell, getValue, unit) {
  const update = () => {
    const value = getValue(sizes);
    cell.textContent = value ? withUnit(value, unit) : "0";
    cell.title = inFull(value);
    cell.classList.toggle("zero", !value);
  };
  updates.push(update);
  update();
  return cell;
}

const isNumber = (formula) => /^\d+$/.test(formula);
const figure = (tag, formula, unit) => live(element(tag, {}), (at) => evaluate(formula, at), unit);
const formulaOf = (text) => element("span", { class: "formula" }, isNumber(text) ? inFull(BigInt(text)) : text);

function showWarning(text) {
  find("#warning").hidden = !text;
  find("#warning").textContent = text;
}

function showHeader() {
  document.title = `${data.source} - symprof report`;
  find("#source").textContent = data.source;
  const given = Object.entries(data.bindings).map(([name, value]) => `${name} = ${value}`);
  const calls = `${inFull(data.calls)} top-level call${data.calls === 1 ? "" : "s"}`;
  find("#subtitle").textContent = [calls, ...given, ...data.notes].join(" \u00b7 ");
  for (const { name, ...range } of data.symbols) {
    const input = element("input", { type: "number", required: "", ...range });
    input.oninput = () => {
      if (!input.validity.valid) return showWarning(`${name}: ${input.validationMessage}`);
      sizes.set(name, BigInt(/^\d+$/.test(input.value) ? input.value : input.valueAsNumber));
      refresh();
    };
    find("#symbols").append(element("label", {}, `${name} = `, input));
    find("#scaling select").append(element("option", {}, name));
  }
}

function showTotals() {
  const totals = [
    ["FLOPs without attention", data.flops, "FLOP"],
    ["Attention FLOPs", data.attention_flops, "FLOP"],
    ["Bytes moved", data.bytes_moved, "B"],
    ...devices.map((device) => [`Peak memory on ${device}`, data.peak_memory[device], "B"]),
    ...data.transfers.map((each) => [`Copied ${each.source} \u2192 ${each.destination}`, each.bytes, "B"]),
  ];
  for (const [title, formula, unit] of totals) {
    const parts = [element("h2", {}, title), figure("strong", formula, unit), formula === "0" ? "" : formulaOf(formula)];
    find("#totals").append(element("div", { class: "total" }, ...parts));
  }
}

function showTable(section, heading, groups) {
  const cell = (formula, unit) => {
    if (formula === undefined) return element("td", {});
    return element("td", {}, figure("span", formula, unit), isNumber(formula) ? "" : formulaOf(formula));
  };
  const row = ([name, costs]) => {
    const peaks = new Map(Object.entries(costs.peak_memory));
    const cells = [cell(costs.flops, "FLOP"), cell(costs.attention_flops, "FLOP"), cell(costs.bytes_moved, "B")];
    cells.push(...devices.map((device) => cell(peaks.get(device), "B")));
    return element("tr", {}, element("td", {}, name), element("td", {}, inFull(costs.calls)), ...cells);
  };
  const titles = [heading, "calls", "FLOPs", "attention", "bytes moved", ...devices.map((each) => `peak on ${each}`)];
  const table = element("table", {}, element("tr", {}, ...titles.map((title) => element("th", {}, title))));
  appendInBatches(table, Object.entries(groups), row, TABLE_ROWS);
  section.append(table);
  section.hidden = !Object.keys(groups).length;
}

function showList(section, lines) {
  section.hidden = !lines.length;
  appendInBatches(section.querySelector("ul"), lines, (line) => element("li", {}, line), TABLE_ROWS);
}

function memoryChart(device, colour) {
  let level = new Map(Object.entries(data.input_memory)).get(device) ?? "0";
  const points = data.steps.map(([, ...uses], index) => {
    const own = uses.filter((use) => use[0] === device);
    const highs = [level, ...own.flatMap((use) => use.slice(2))];
    level = own.at(-1)?.[1] ?? level;
    return [index, Number(greatest(highs.map((high) => evaluate(high, sizes))))];
  });
  const heights = points.map((point) => point[1]);
  const marked = heights.indexOf(greatest(heights));
  const describe = (index) => {
    const step = Math.min(index, data.steps.length - 1);
    return `${index === marked ? "at the peak, " : ""}in call ${inFull(step)}, ${data.steps[step][0]}`;
  };
  points.push([points.length, heights.at(-1)]);
  const style = { unit: "B", xTitle: "top-level calls", height: 170, isStepped: true };
  return { title: device, colour, points, marked, describe, ...style };
}

function scalingCharts(symbol) {
  const now = sizes.get(symbol.name);
  const low = symbol.min === undefined ? least([now, 0n]) : BigInt(symbol.min);
  const high = least([greatest([4n * now, low + 8n]), ...(symbol.max === undefined ? [] : [BigInt(symbol.max)])]);
  const values = new Set([now]);
  for (let step = 0n; step <= CURVE_POINTS; step++) values.add(low + ((high - low) * step) / CURVE_POINTS);
  const xs = [...values].sort((a, b) => Number(a - b));
  const curves = [
    ["FLOPs with attention", `${data.flops} + ${data.attention_flops}`, "FLOP"],
    ["Bytes moved", data.bytes_moved, "B"],
    ...devices.map((device) => [`Peak on ${device}`, data.peak_memory[device], "B"]),
  ];
  return curves.map(([title, formula, unit], index) => ({
    title,
    unit,
    colour: index + 2,
    points: xs.map((x) => [Number(x), Number(evaluate(formula, new Map(sizes).set(symbol.name, x)))]),
    marked: xs.indexOf(now),
    describe: (point) => `at ${symbol.name} = ${inFull(xs[point])}`,
    xTitle: symbol.name,
    height: 150,
  }));
}

function drawAllCharts() {
  find("#memory").hidden = !devices.length || !data.steps.length;
  if (!find("#memory").hidden) drawCharts(find("#memory .charts"), devices.map(memoryChart));
  const symbol = data.symbols[find("#scaling select")?.selectedIndex];
  if (symbol) drawCharts(find("#scaling .charts"), scalingCharts(symbol));
}

function refresh() {
  for (const update of updates) update();
  const broken = data.guards.filter((guard) => !evaluate(guard, sizes));
  showWarning(broken.length ? `These figures may be wrong: the formulas need ${broken.join(" and ")}.` : "");
  drawAllCharts();
}

showHeader();
showTotals();
showTable(find("#operators"), "operator", data.operators);
showTable(find("#labels"), "label", data.labels);
buildTree(data, find("#tree"), live);
showList(find("#guards"), data.guards);
showList(
  find("#uncosted"),
  data.uncosted.map((each) => `${each.operator} \u00d7 ${inFull(each.calls)}: ${each.reason} (first at ${each.first})`),
);
if (!data.symbols.length) {
  const advice = "Nothing here is symbolic. Leave a symbol out of --set, or get symbols for a trace with symprof lift.";
  find("#scaling").replaceChildren(element("h2", {}, "Cost against a symbol"), element("p", { class: "note" }, advice));
}
find("#method p").textContent = data.method;
find("#scaling").onchange = window.onresize = drawAllCharts;
refresh();
