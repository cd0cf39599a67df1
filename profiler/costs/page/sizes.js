// The boxes for the sizes and the budget. What they hold is kept in the URL.

const INT64_MAX = 2n ** 63n - 1n;
const BUDGET_KEY = "memory-budget"; // No symbol can have this name.
const boxes = new Map();

function addBox(key, title, initial, attributes) {
  const input = element("input", { type: "text", autocomplete: "off", spellcheck: "false", name: key, ...attributes });
  input.oninput = onEdit;
  boxes.set(key, { input, initial });
  return element("label", {}, title, input);
}

function buildBoxes() {
  for (const { name, value } of data.symbols) {
    const attributes = { inputmode: "numeric", placeholder: value === undefined ? "unknown" : "" };
    find("#symbols").append(addBox(name, element("span", {}, code(name), " ="), value ?? "", attributes));
  }
  const fromData = data.symbols.filter((symbol) => symbol.kind === "data");
  if (fromData.length > 2) {
    const input = element("input", { type: "text", inputmode: "numeric", autocomplete: "off" });
    input.oninput = () => typeInto(fromData.map(({ name }) => [name, input.value]));
    boxes.get(fromData[0].name).input.parentNode.before(element("label", {}, "Every size from data =", input));
  }
  find("#options").prepend(addBox(BUDGET_KEY, "Budget", budgetText(data.fit.budget), { placeholder: "80GB" }));
}

function typeInto(entries) {
  for (const [key, text] of entries) boxes.get(key).input.value = text;
  onEdit();
}

function onEdit() {
  const entries = [...boxes].filter(([key, { input, initial }]) => input.value || initial);
  refresh();
  history.replaceState(null, "", `#${new URLSearchParams(entries.map(([key, { input }]) => [key, input.value]))}`);
}

function fillBoxesFromUrl() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const [key, { input, initial }] of boxes) input.value = given.get(key) ?? initial;
}

function budgetText(digits) {
  const units = [["GB", 10n ** 9n], ["GiB", 2n ** 30n], ["MB", 10n ** 6n], ["MiB", 2n ** 20n]];
  const [unit, size] = units.find(([, each]) => Number(digits) && BigInt(digits) % each === 0n) ?? [];
  return unit ? `${BigInt(digits) / size}${unit}` : digits;
}

// As `--fit` reads it.
function parseBudget(text) {
  const found = /^(\d{1,20})(?:\.(\d{1,20}))?(?:e(\d{1,2}))?\s*(?:([kmgtp])(i?))?b?$/.exec(text.toLowerCase().replaceAll("_", ""));
  if (!found) return null;
  const [, whole, fraction = "", exponent = "0", prefix = " ", isBinary] = found;
  const unit = (isBinary ? 1024n : 1000n) ** BigInt(" kmgtp".indexOf(prefix));
  return (BigInt(whole + fraction) * 10n ** BigInt(exponent) * unit) / 10n ** BigInt(fraction.length);
}

function problemWithSize({ name, min, max, value }, text) {
  if (!text) return value === undefined ? "" : `${name} needs a value.`;
  if (!/^-?\d+$/.test(text)) return `${name} must be a whole number, written in digits.`;
  if (BigInt(text) < BigInt(min ?? -INT64_MAX)) return `${name} must be at least ${inFull(BigInt(min ?? -INT64_MAX))}.`;
  if (BigInt(text) > BigInt(max ?? INT64_MAX)) return `${name} must be at most ${inFull(BigInt(max ?? INT64_MAX))}.`;
  return "";
}

// Sets `current` from the boxes. Returns why there can be no figures, as a list of messages.
function readBoxes() {
  const sizes = new Map(Object.entries(data.fixed).map(([name, value]) => [name, BigInt(value)]));
  const problems = [];
  const textOf = (key) => boxes.get(key).input.value.trim();
  const judge = (key, problem) => {
    boxes.get(key).input.setAttribute("aria-invalid", Boolean(problem));
    if (problem) problems.push([problem]);
  };
  for (const symbol of data.symbols) {
    const text = textOf(symbol.name);
    const problem = problemWithSize(symbol, text);
    judge(symbol.name, problem);
    if (text && !problem) sizes.set(symbol.name, BigInt(text));
  }
  current.budget = parseBudget(textOf(BUDGET_KEY));
  const isBad = textOf(BUDGET_KEY) && current.budget === null;
  judge(BUDGET_KEY, isBad ? "The budget must be a size such as 80GB, 1.5GiB or 4096." : "");
  setSizes(sizes);
  return [problems, guardProblems(), overflowProblems()].find((each) => each.length) ?? [];
}

const brokenGuards = (guards, sizes) => guards.filter((guard) => evaluate(guard.condition, sizes) === false);

function guardProblems() {
  const [guard] = brokenGuards(data.guards, current.sizes);
  if (!guard) return [];
  const chosen = data.symbols.filter(({ name, kind }) => kind === "free" && current.sizes.has(name));
  const at = chosen.map(({ name }) => `${name}=${current.sizes.get(name)}`).join(",");
  const wayOut = [" For figures at these sizes, run ", code("symprof report"), " again with ", code(`--set ${at}`), "."];
  if (data.hasExactLifetimes) wayOut.push(" If it refuses, record again with ", code(`--at ${at}`), ".");
  const hasWayOut = chosen.some(({ name }) => symbolsOf(guard.condition).includes(name));
  return [["The formulas hold only where ", code(guard.condition), `, from ${guard.source}.`, ...(hasWayOut ? wayOut : [])]];
}

function overflowProblems() {
  const isSymbolic = (size) => symbolsOf(data.formulas[size]).length;
  const elements = (sizes) => sizes.reduce((product, size) => product * (valueOf(size) ?? 1n), 1n);
  const huge = shapes.find(({ sizes }) => sizes?.some(isSymbolic) && elements(sizes) > INT64_MAX);
  return huge ? [["A tensor ", code(shapeText(huge, { asFormulas: true })), " would have more than 2**63 - 1 elements."]] : [];
}

// What to say in place of figures that need the boxes that are empty.
function askForSizes(formulas) {
  const missing = [...new Set(formulas.flatMap((each) => symbolsOf(data.formulas[each])))].filter((name) => !current.sizes.has(name));
  const rest = missing.length > 3 ? ` and ${inFull(missing.length - 3)} more` : "";
  return `Type a value for ${missing.slice(0, 3).join(", ")}${rest}`;
}
