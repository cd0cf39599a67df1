// Axes, and the line chart.

const MARGIN = { left: 60, right: 16, top: 18, bottom: 36 };
const FARTHEST_BUDGET = 4; // Beyond this many times the data, a budget would flatten the chart.

function ticks(low, high, count) {
  const rough = Math.max((high - low) / count, 1, high / 1e12);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((k) => k * power).find((each) => each >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

// An empty chart as wide as its holder, whose pixels are those of the screen.
function chartFrame(holder, { title, xTitle, height }) {
  const width = Math.max(holder.clientWidth, 200);
  const [left, right, ceiling, floor] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
  const svg = element("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title });
  const add = (tag, attributes, ...children) => svg.appendChild(element(tag, attributes, ...children));
  const label = (text, x, y, anchor, kind = "") => add("text", { x, y, "text-anchor": anchor, class: kind }, text);
  const yTick = (text, y) => {
    add("path", { class: "grid", d: `M${left},${y}H${right}` });
    label(text, left - 6, y + 4, "end");
  };
  const xTick = (text, x) => label(text, x, floor + 15, "middle");
  label(xTitle, (left + right) / 2, height - 4, "middle");
  const pointerX = (event) => event.clientX - svg.getBoundingClientRect().left;
  return { svg, add, label, xTick, yTick, pointerX, left, right, ceiling, floor };
}

// With x from `low` to `high`, and y from 0 to a little over `most`, or to the budget if that is near.
function linearChart(holder, { low, high, most, unit, budget = null, ...options }) {
  const frame = chartFrame(holder, options);
  const { left, right, ceiling, floor } = frame;
  const showsBudget = budget !== null && budget <= FARTHEST_BUDGET * most;
  const top = Math.max(most, showsBudget ? Number(budget) : 0, 1) * 1.06;
  const x = (value) => left + ((value - low) / (high - low || 1)) * (right - left);
  const y = (value) => floor - (value / top) * (floor - ceiling);
  for (const tick of ticks(0, top, 4)) frame.yTick(withUnit(tick, unit === "B" ? unit : ""), y(tick));
  for (const tick of ticks(low, high, (right - left) / 70)) frame.xTick(high < 1e6 ? inFull(tick) : withUnit(tick, ""), x(tick));

  function drawBudget() {
    if (budget === null) return;
    const level = showsBudget ? y(Number(budget)) : ceiling;
    if (showsBudget) frame.add("path", { class: "budget", d: `M${left},${level}H${right}` });
    const text = `budget ${withUnit(budget, "B")}${showsBudget ? "" : ", far above \u2191"}`;
    frame.label(text, left + 4, level - 5, "start", "over-data budget-label");
  }
  return { ...frame, x, y, drawBudget };
}

// `points` are [x, y] in rising x. The dot rests on point `marked`, and follows the pointer.
function drawCurve(holder, { points, marked, describe, ...options }) {
  const range = { low: points[0][0], high: points.at(-1)[0], most: greatest(points.map((point) => point[1])) };
  const chart = linearChart(holder, { ...range, height: 190, ...options });
  const { svg, x, y } = chart;
  chart.add("path", { class: "line", d: `M${points.map(([a, b]) => `${x(a)},${y(b)}`).join("L")}` });
  chart.drawBudget();
  const dot = chart.add("circle", { class: "dot", r: 4.5 });
  const reading = faint();

  function mark(index) {
    dot.setAttribute("cx", x(points[index][0]));
    dot.setAttribute("cy", y(points[index][1]));
    reading.textContent = `${withUnit(points[index][1], options.unit)} ${describe(index)}`;
  }
  svg.onpointermove = (event) => {
    const pointer = chart.pointerX(event);
    const distances = points.map(([a]) => Math.abs(x(a) - pointer));
    mark(distances.indexOf(least(distances)));
  };
  svg.onpointerleave = () => mark(marked);
  mark(marked);
  holder.append(element("figcaption", {}, element("b", {}, options.title), " ", reading), svg);
}
