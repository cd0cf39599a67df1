// The largest size that fits the budget, found as `fitting.py` finds it, and the costs against a size.

const LARGEST_SIZE = 2n ** 62n;
const MOST_STEPS_DOWN = 100000;
const CURVE_POINTS = 48n;
const MOST_VARIED = 8;

const budgetedPeaks = data.peaks.filter(([device]) => data.fit.devices.includes(device)).map(([, , high]) => high);
const canFit = devices.length && !budgetedPeaks.includes(null);
const varied = data.symbols.filter((symbol) => symbol.kind !== "data" || data.symbols.length <= MOST_VARIED);

// The greatest of the formulas, as a function of one symbol.
function against(name, formulas) {
  const sizes = new Map(current.sizes);
  return (value) => {
    const values = formulas.map((formula) => evaluate(data.formulas[formula], sizes.set(name, value)));
    return values.includes(null) ? null : greatest([0n, ...values]);
  };
}

// Null if the peak needs another size too.
function largestFit({ name, low = "0", high }) {
  const peakAt = against(name, budgetedPeaks);
  const guards = data.guards.filter((guard) => symbolsOf(guard.condition).includes(name));
  const sizes = new Map(current.sizes);
  const brokenAt = (value) => brokenGuards(guards, sizes.set(name, value))[0];
  const [smallest, top] = [BigInt(low), least([BigInt(high ?? LARGEST_SIZE), LARGEST_SIZE])];
  if (peakAt(smallest) === null) return null;
  if (peakAt(smallest) > current.budget) return { value: null, peak: peakAt(smallest), smallest, below: smallest > 1n && brokenAt(smallest - 1n) };
  let [fits, fails] = [smallest, top + 1n];
  while (fails - fits > 1n) {
    const middle = (fits + fails) / 2n;
    [fits, fails] = peakAt(middle) <= current.budget ? [middle, fails] : [fits, middle];
  }
  let value = fits;
  while (value !== null && brokenAt(value)) value = value > smallest && fits - value < MOST_STEPS_DOWN ? value - 1n : null;
  const hasRoom = value !== fits || peakAt(fits + 1n) <= current.budget;
  const guard = hasRoom ? (brokenAt(fits) ?? brokenAt(fits + 1n)) : undefined;
  return { value, peak: peakAt(value ?? smallest), guard, isAtTop: hasRoom && !guard, isUnlimited: fits === LARGEST_SIZE };
}

function describeFit({ name }, fit) {
  if (!fit) return [`${askForSizes(budgetedPeaks)} to see the largest `, code(name), "."];
  const guard = fit.guard ? [" Memory would allow more, but the formulas hold only where ", code(fit.guard.condition), "."] : [];
  if (fit.value === null) {
    const why = fit.guard ? [".", ...guard] : [`: at ${name} = ${inFull(fit.smallest)} the peak is ${inFull(fit.peak)} bytes.`];
    if (fit.below) why.push(" A smaller one may fit, but the formulas hold only where ", code(fit.below.condition), ".");
    return [element("b", {}, "No ", code(name), " fits"), ...why];
  }
  if (fit.isUnlimited) return [element("b", {}, "Every ", code(name), " fits"), `: the peak is at most ${inFull(fit.peak)} bytes.`];
  const answer = element("b", {}, "The largest ", code(name), ` that fits is ${inFull(fit.value)}`);
  const use = button(`Use ${name} = ${fit.value}`, () => typeInto([[name, fit.value]]));
  const limit = fit.isAtTop ? " That is the top of its range." : "";
  return [answer, `, with a peak of ${inFull(fit.peak)} bytes.${limit}`, ...guard, " ", fit.value === current.sizes.get(name) ? "" : use];
}

function buildFitting() {
  const select = find("#varied");
  select.append(...varied.map(({ name }) => new Option(name, name, false, name === data.fit.symbol)));
  select.onchange = showFitting;
  find("#scaling").hidden = !varied.length;
}

function showFitting() {
  const fits = new Map(current.budget === null || !canFit ? [] : varied.map((symbol) => [symbol, largestFit(symbol)]));
  const answers = [...fits].map(([symbol, fit]) => element("li", {}, ...describeFit(symbol, fit)));
  find("#answers").replaceChildren(...answers);
  let about = `With ${inFull(current.budget ?? 0)} bytes on ${data.fit.devices.join(" and on ")}, and the other sizes as typed:`;
  if (data.peakCaveat) about = `At the high end of the peak's range. ${about}`;
  if (current.budget === null) about = "Type a budget above, such as 80GB, to see the largest size that fits.";
  if (!varied.length) about = "There is no size to vary. `symprof record` and `symprof lift` make programs that have symbols.";
  if (!canFit) about = "No peak is predicted, so nothing can be fitted. `symprof record` makes a program that has one.";
  find("#fits .about").replaceChildren(...prose(about));
  const symbol = varied[find("#varied").selectedIndex];
  if (symbol) drawScaling(symbol, fits.get(symbol));
}

function drawScaling({ name, low = "0", high }, fit) {
  const [start, now] = [BigInt(low), current.sizes.get(name)];
  const fitted = fit && !fit.isUnlimited ? (fit.value ?? 0n) : 0n;
  const wanted = greatest([2n * (now ?? 512n), (3n * fitted) / 2n, start + 8n]);
  const end = least([wanted, BigInt(high ?? wanted)]);
  const values = new Set([now ?? start]);
  for (let step = 0n; step <= CURVE_POINTS; step++) values.add(start + ((end - start) * step) / CURVE_POINTS);
  const xs = [...values].sort((a, b) => Number(a - b));
  const [flops, attention, bytes] = data.totals.formulas;
  const curves = [
    ...data.peaks.map(([device, lowEnd, highEnd]) => {
      const title = `Peak on ${device}${data.peakCaveat && highEnd !== null ? ", at most" : ""}`;
      return [title, highEnd ?? lowEnd, "B", data.fit.devices.includes(device)];
    }),
    ["FLOPs without attention", flops, "FLOP"],
    ["Attention FLOPs", attention, "FLOP"],
    ["Bytes moved", bytes, "B"],
  ].filter(([, formula]) => symbolsOf(data.formulas[formula]).includes(name) && against(name, [formula])(start) !== null);

  // The figures are laid out first, so that each chart knows its width.
  const figures = curves.map(() => element("figure", {}));
  find("#scaling .charts").replaceChildren(...figures);
  curves.forEach(([title, formula, unit, isBudgeted], index) => {
    const valueAt = against(name, [formula]);
    const points = xs.map((x) => [Number(x), Number(valueAt(x))]);
    const describe = (point) => `at ${name} = ${inFull(xs[point])}`;
    const budget = isBudgeted ? current.budget : null;
    drawCurve(figures[index], { title, unit, points, marked: xs.indexOf(now ?? start), describe, xTitle: name, budget });
  });
}
