// Puts the page together, and draws it again when a box changes.

function buildHeader() {
  document.title = `${data.source} - symprof report`;
  find("#source").textContent = data.source;
  const fixed = Object.entries(data.fixed).map(([name, value]) => ` \u00b7 ${name} = ${value}`);
  const notes = data.notes.flatMap((note) => [" \u00b7 ", ...prose(note)]);
  find("#subtitle").append(counted(calls.length, "top-level call"), data.rank, ...fixed, ...notes);
  for (const link of document.querySelectorAll("[data-section]")) link.onclick = () => find(`#${link.dataset.section}`).scrollIntoView();
  find("#exact").onchange = refresh;
}

const exactFigure = (value, unit) => element("p", { class: "exact", tabindex: 0 }, exactly(value, unit));

function totalCard(title, formula, unit, { isLacking, remark = "" } = {}) {
  const [value, text] = [valueOf(formula), data.formulas[formula]];
  const card = element("div", { class: "total" }, element("h2", {}, title));
  if (value === null) card.append(element("p", { class: "unknown" }, askForSizes([formula])));
  else if (isLacking && !value) card.append(element("strong", { class: "unknown" }, "unknown"));
  else card.append(element("strong", {}, element("small", {}, isLacking ? "at least " : ""), withUnit(value, unit)), exactFigure(value, unit));
  card.append(remark);
  if (symbolsOf(text).length) card.append(element("details", {}, element("summary", {}, "Formula"), code(text)));
  return card;
}

function plainCard(title, value, unit, remark) {
  const figures = value === null ? [faint("needs a size")] : [element("strong", {}, withUnit(value, unit)), exactFigure(value, unit)];
  return element("div", { class: "total" }, element("h2", {}, title), ...figures, element("p", { class: "faint" }, remark));
}

function peakCard([device, low, high]) {
  const range = data.peakCaveat ? element("p", { class: "unknown" }, "and at most ", high === null ? "unknown" : figure(valueOf(high), "B")) : "";
  const verdict = data.fit.devices.includes(device) && high !== null ? againstBudget(valueOf(low), valueOf(high)) : "";
  return totalCard(`Peak memory on ${device}`, low, "B", { remark: element("div", {}, range, verdict) });
}

function againstBudget(low, high) {
  const { budget } = current;
  if ([budget, low, high].includes(null)) return "";
  if (low > budget) return element("p", { class: "over" }, `${inFull(low - budget)} bytes over the budget`);
  if (high > budget) return element("p", { class: "unknown" }, "It may not fit");
  return element("p", { class: "within" }, `Fits, with ${withUnit(budget - high, "B")} to spare`);
}

function showTotals() {
  const [flops, attention, bytes, unknownBytes] = data.totals.formulas;
  const { lacksFlops, lacksAttention, lacksBytes, measuredTime, leastTime } = costsOfGroup(data.totals);
  const unknown = element("p", { class: "unknown" }, "and an unknown part of ", figure(valueOf(unknownBytes), "B"));
  find("#totals").replaceChildren(
    ...data.peaks.map(peakCard),
    ...data.measuredPeaks.map(([device, peak]) => plainCard(`Peak memory on ${device}`, BigInt(peak), "B", "Measured")),
    ...(isMeasured ? [plainCard("Device time", measuredTime, "s", "Measured, without idle time")] : []),
    ...(hardware ? [plainCard("Roofline time", leastTime, "s", `A lower bound on ${hardware.name}`)] : []),
    totalCard("FLOPs without attention", flops, "FLOP", { isLacking: lacksFlops }),
    totalCard("Attention FLOPs", attention, "FLOP", { isLacking: lacksAttention }),
    totalCard("Bytes moved", bytes, "B", { isLacking: lacksBytes, remark: data.formulas[unknownBytes] === "0" ? "" : unknown }),
    ...data.transfers.filter(([, , copied]) => data.formulas[copied] !== "0").map(([source, destination, copied]) => totalCard(`Copied ${source} \u2192 ${destination}`, copied, "B")),
  );
}

// Of the symbols that have one origin.
function describeUnknownSizes([{ name, kind, operator, source }, ...others]) {
  const names = [code(name), others.length ? ` and ${inFull(others.length)} more depend` : " depends"];
  if (kind === "data") return [...names, " on the data, through ", code(operator), ` at ${source}. Type what you expect.`];
  if (kind === "ragged") return [code(name), " is a ragged size: each item of the batch has its own. Type their mean."];
  return [code(name), " has no example value. Type one."];
}

function buildUnknowns() {
  const unknown = data.symbols.filter((symbol) => symbol.kind !== "free" || symbol.value === undefined);
  const unknownSizes = [...Map.groupBy(unknown, (each) => (each.kind === "data" ? `${each.operator} ${each.source}` : each)).values()];
  const lists = [
    ["#unknown-sizes", "", unknownSizes, describeUnknownSizes],
    ["#guards", "guard", data.guards, (guard) => [code(guard.condition), faint(` from ${guard.source}`)]],
    ["#assumptions", "assumption", data.assumptions, (each) => [each.text, faint(` from ${each.source}`)]],
    ["#uncosted", "uncosted operator", data.uncosted, (each) => [code(each.operator), ": ", ...prose(each.reason), faint(` (${counted(each.calls, "call")}, first at ${each.first})`)]],
  ];
  for (const [selector, , items, describe] of lists) {
    find(selector).hidden = !items.length;
    appendInBatches(find(`${selector} ul`), items, (item) => element("li", {}, ...describe(item)), ROWS_AT_FIRST / 2);
  }
  const counts = lists.filter(([, noun, items]) => noun && items.length).map(([, noun, items]) => counted(items.length, noun));
  if (counts.length) find('[data-section="unknowns"]').append(element("span", { class: "unknown" }, ` ${counts.join(", ")}`));
  find("#caveat").append(...prose(data.peakCaveat));
  find("#method").append(...prose(data.method.join(" ")));
}

function refresh() {
  const problems = readBoxes();
  current.isExact = find("#exact").checked;
  find("#problems").replaceChildren(...problems.slice(0, 3).map((parts) => element("p", {}, ...parts)));
  for (const part of document.querySelectorAll(".figures")) part.hidden = problems.length > 0;
  if (problems.length) return;
  for (const show of [showTotals, showMemory, showMeasuredMemory, showFitting, showWork, showCollectives, showRoofline, showTree]) show();
}

function start() {
  fillBoxesFromUrl();
  refresh();
}

for (const build of [buildHeader, buildBoxes, buildUnknowns, buildMemory, buildFitting, buildWork, buildTree]) build();
window.onhashchange = start;
window.onresize = refresh;
start();
