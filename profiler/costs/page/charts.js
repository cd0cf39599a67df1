// Elements are built from text nodes alone, so nothing from a program or a trace is read as markup.

function element(tag, attributes, ...children) {
  const isSvg = ["svg", "path", "circle", "text"].includes(tag);
  const made = isSvg ? document.createElementNS(SVG, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  for (const child of children) made.append(child);
  return made;
}

const SVG = "http://www.w3.org/2000/svg";
const COLOURS = ["--blue", "--orange", "--green", "--violet"];
const MARGIN = { left: 56, right: 14, top: 10, bottom: 34 };

function ticks(low, high, count) {
  const rough = Math.max((high - low) / count, 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((k) => k * power).find((each) => each >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

// `points` are [x, y] in rising x. The dot rests on point `marked`, and follows the pointer.
function drawChart(figure, { title, colour, points, marked, unit, xTitle, describe, height, isStepped }) {
  const width = figure.clientWidth;
  const [low, high] = [points[0][0], points.at(-1)[0]];
  const top = Math.max(greatest(points.map((point) => point[1])) * 1.08, 1);
  const [left, right, floor] = [MARGIN.left, width - MARGIN.right, height - MARGIN.bottom];
  const x = (value) => left + ((value - low) / (high - low || 1)) * (right - left);
  const y = (value) => floor - (value / top) * (floor - MARGIN.top);

  const svg = element("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title });
  const label = (text, at, anchor) =>
    svg.append(element("text", { x: at[0], y: at[1], "text-anchor": anchor }, text));
  for (const tick of ticks(0, top, 4)) {
    svg.append(element("path", { class: "grid", d: `M${left},${y(tick)}H${right}` }));
    label(withUnit(tick, unit === "B" ? unit : ""), [left - 6, y(tick) + 4], "end");
  }
  for (const tick of ticks(low, high, width / 80)) label(inFull(tick), [x(tick), floor + 15], "middle");
  label(xTitle, [(left + right) / 2, height - 4], "middle");

  const moves = points.map(([a, b]) => (isStepped ? `H${x(a)}V${y(b)}` : `L${x(a)},${y(b)}`));
  const line = `M${left},${y(points[0][1])}${moves.join("")}`;
  const dot = element("circle", { class: "dot", r: 4.5 });
  svg.append(element("path", { class: "area", d: `${line}V${floor}H${left}Z` }));
  svg.append(element("path", { class: "line", d: line }), dot);

  const reading = element("span", {});
  function mark(index) {
    dot.setAttribute("cx", x(points[index][0]));
    dot.setAttribute("cy", y(points[index][1]));
    reading.textContent = `${withUnit(points[index][1], unit)} ${describe(index)}`;
  }
  svg.onpointermove = (event) => {
    const pointer = event.clientX - svg.getBoundingClientRect().left;
    const distances = points.map(([a]) => Math.abs(x(a) - pointer));
    mark(distances.indexOf(least(distances)));
  };
  svg.onpointerleave = () => mark(marked);
  mark(marked);
  figure.style.setProperty("--series", `var(${COLOURS[colour % COLOURS.length]})`);
  figure.append(element("figcaption", {}, element("b", {}, title), reading), svg);
}

// The figures are laid out first, so that each chart knows its width.
function drawCharts(holder, charts) {
  const figures = charts.map(() => element("figure", {}));
  holder.replaceChildren(...figures);
  charts.forEach((chart, index) => drawChart(figures[index], chart));
}
