// Measured time, the least time on the chosen hardware as `roofline.py` finds it, and the roofline plot.

const isMeasured = data.totals.measuredTime !== null;
const { hardware } = data;

// In seconds. A call whose `flopRate` is 0 is not on the GPU.
function rooflineTime(call) {
  const [flops, attention, bytes] = [call.flops, call.attention, call.bytes].map(valueOf);
  if (flops === null || attention === null || bytes === null) return null;
  const computing = (Number(flops) + Number(attention) / (call.isCausal ? 2 : 1)) / call.flopRate;
  return call.flopRate ? Math.max(computing, Number(bytes) / hardware.bytesPerSecond) : 0;
}

function timesOf(members) {
  const sum = (times) => (times.includes(null) ? null : times.reduce((a, b) => a + b, 0));
  return {
    measuredTime: isMeasured ? sum(members.map((call) => call.measuredTime)) : undefined,
    leastTime: hardware ? sum(members.map(rooflineTime)) : undefined,
  };
}

const timeColumns = () => [
  ...(isMeasured ? [figureColumn("device time", "measuredTime", "s")] : []),
  ...(hardware ? [figureColumn("roofline time", "leastTime", "s", "lacksAny")] : []),
];

// One for each operator and its shapes, if it has FLOPs, bytes and a time.
function rooflinePoints() {
  const isWhole = (call) => !call.reason && (isMeasured ? call.measuredTime : call.flopRate);
  return likeCalls(calls.filter((call) => isWhole(call) && (valueOf(call.flops) || valueOf(call.attention)))).flatMap((members) => {
    const costs = costsOf(members);
    const [first] = members;
    const flops = Number(costs.flops) + Number(costs.attention) / (first.isCausal ? 2 : 1);
    const time = isMeasured ? costs.measuredTime : costs.leastTime;
    return costs.bytes && time ? [{ first, count: members.length, time, x: flops / Number(costs.bytes), y: flops / time }] : [];
  });
}

function showRoofline() {
  const points = isMeasured || hardware ? rooflinePoints().sort((a, b) => b.time - a.time) : [];
  const holder = find("#roofline figure");
  find("#roofline").hidden = !points.length;
  if (!points.length) return;
  const roofs = hardware ? [...new Set(points.map(({ first }) => first.flopRate))].filter(Boolean) : [];
  const ridge = (rate) => rate / hardware.bytesPerSecond;
  const decades = (values) => [Math.floor(Math.log10(least(values) / 1.5)), Math.ceil(Math.log10(greatest(values) * 1.5))];
  const [xLow, xHigh] = decades([...points.map((point) => point.x), ...roofs.map(ridge)]);
  const [yLow, yHigh] = decades([...points.map((point) => point.y), ...roofs]);

  const chart = chartFrame(holder, { title: "Roofline", xTitle: "FLOPs for each byte moved", height: 280 });
  const x = (value) => chart.left + ((Math.log10(value) - xLow) / (xHigh - xLow)) * (chart.right - chart.left);
  const y = (value) => chart.floor - ((Math.log10(value) - yLow) / (yHigh - yLow)) * (chart.floor - chart.ceiling);
  for (let power = xLow; power <= xHigh; power++) chart.xTick(withUnit(10 ** power, ""), x(10 ** power));
  for (let power = yLow; power <= yHigh; power++) chart.yTick(withUnit(10 ** power, ""), y(10 ** power));
  chart.label("FLOP/s", chart.left + 4, chart.ceiling - 6, "start");
  for (const rate of roofs) {
    const start = Math.max(10 ** xLow, ridge(10 ** yLow));
    chart.add("path", { class: "line", d: `M${x(start)},${y(start * hardware.bytesPerSecond)}L${x(ridge(rate))},${y(rate)}H${chart.right}` });
    chart.label(withUnit(rate, "FLOP/s"), chart.right, y(rate) - 6, "end", "over-data");
  }

  const reading = element("figcaption", {});
  function describe({ first, count, time, y: rate }) {
    const figures = `${counted(count, "call")}, ${withUnit(time, "s")}, ${withUnit(rate, "FLOP/s")}: `;
    reading.replaceChildren(figures, callLink(first), ...signature(first.node));
  }
  for (const point of points) {
    const dot = chart.add("circle", { class: "point", cx: x(point.x), cy: y(point.y), r: 3 + 9 * Math.sqrt(point.time / points[0].time) });
    dot.onpointerenter = () => describe(point);
  }
  describe(points[0]);
  holder.replaceChildren(chart.svg, reading);
  find("#roofline h3").textContent = hardware ? `Roofline of ${hardware.name}` : "FLOP/s against FLOPs for each byte";
  const meaning = isMeasured ? "at the rate that was measured" : "at its best rate: under the slope, memory is the limit";
  const advice = hardware ? "" : " `--hardware` adds the GPU's limits.";
  find("#roofline p").replaceChildren(...prose(`A circle is an operator on one set of shapes, ${meaning}. Larger ones take more time.${advice}`));
}

function showMeasuredMemory() {
  const figures = data.measuredMemory.map(() => element("figure", {}));
  find("#measured-memory").hidden = !figures.length;
  find("#measured-memory .charts").replaceChildren(...figures);
  data.measuredMemory.forEach(([device, points], index) => {
    const heights = points.map((point) => point[1]);
    const describe = (at) => `in call ${inFull(points[at][0])}, ${calls[points[at][0]].name}`;
    const budget = device === "cpu" && data.measuredMemory.length > 1 ? null : current.budget;
    const marked = heights.indexOf(greatest(heights));
    drawCurve(figures[index], { title: device, unit: "B", xTitle: "top-level calls", points, marked, describe, budget });
  });
}
