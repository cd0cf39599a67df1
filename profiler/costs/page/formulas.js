"use strict";
// Formulas are Python text. They are parsed here, never run, and evaluated exactly with BigInt.

const floorDivide = (a, b) => (b === 0n ? 0n : a / b - (a % b !== 0n && a < 0n !== b < 0n ? 1n : 0n));
const least = (values) => values.reduce((a, b) => (b < a ? b : a));
const greatest = (values) => values.reduce((a, b) => (b > a ? b : a));

const NEGATION_PRECEDENCE = 6;
const OPERATORS = new Map([
  ["or", [1, (a, b) => a || b]],
  ["and", [2, (a, b) => a && b]],
  ["==", [3, (a, b) => a === b]],
  ["!=", [3, (a, b) => a !== b]],
  ["<", [3, (a, b) => a < b]],
  ["<=", [3, (a, b) => a <= b]],
  [">", [3, (a, b) => a > b]],
  [">=", [3, (a, b) => a >= b]],
  ["+", [4, (a, b) => a + b]],
  ["-", [4, (a, b) => a - b]],
  ["*", [5, (a, b) => a * b]],
  ["//", [5, floorDivide]],
  ["%", [5, (a, b) => a - b * floorDivide(a, b)]],
  ["**", [7, (a, b) => a ** b]],
]);

// Takes the tokens from the end.
function compile(tokens) {
  function expression(precedence) {
    const first = operand();
    const rest = [];
    while (OPERATORS.get(tokens.at(-1))?.[0] > precedence) {
      const [own, apply] = OPERATORS.get(tokens.pop());
      rest.push([apply, expression(own)]);
    }
    return (sizes) => rest.reduce((value, [apply, next]) => apply(value, next(sizes)), first(sizes));
  }

  function bracketed() {
    const items = [expression(0)];
    while (tokens.pop() === ",") items.push(expression(0));
    return items;
  }

  function operand() {
    const token = tokens.pop();
    if (token === "(") return bracketed()[0];
    if (token === "-") {
      const inner = expression(NEGATION_PRECEDENCE);
      return (sizes) => -inner(sizes);
    }
    if (token === "min" || token === "max") {
      tokens.pop();
      const items = bracketed();
      return (sizes) => (token === "min" ? least : greatest)(items.map((item) => item(sizes)));
    }
    if (!/^\d/.test(token)) return (sizes) => sizes.get(token);
    const number = BigInt(token);
    return () => number;
  }

  return expression(0);
}

const compiled = new Map();

function parsed(text) {
  if (!compiled.has(text)) {
    const tokens = text.match(/\*\*|\/\/|[<>=!]=|[-+*%(),<>]|[^-+*%(),<>=!/\s]+/g);
    const isSymbol = (token) => !/^([-\d(),]|min$|max$)/.test(token) && !OPERATORS.has(token);
    compiled.set(text, { symbols: [...new Set(tokens.filter(isSymbol))], run: compile(tokens.reverse()) });
  }
  return compiled.get(text);
}

const symbolsOf = (text) => parsed(text).symbols;

// Null if one of its symbols has no value.
function evaluate(text, sizes) {
  const { symbols, run } = parsed(text);
  return symbols.every((name) => sizes.has(name)) ? run(sizes) : null;
}

function withUnit(value, unit) {
  const rounded = Number(Number(value).toPrecision(3));
  const natural = rounded ? Math.floor(Math.log10(rounded) / 3) : 0;
  const power = unit === "s" ? Math.max(Math.min(natural, 0), -3) : Math.max(natural, 0);
  if (power > 6) return `${rounded.toExponential()} ${unit}`.trim();
  return `${Number((rounded / 1000 ** power).toPrecision(3))} ${"n\u00b5m kMGTPE"[power + 3].trim()}${unit}`.trim();
}

const grouping = new Intl.NumberFormat("en-US");
const inFull = (value) => grouping.format(value);
const exactly = (value, unit) => (unit === "s" ? `${inFull(value * 1e6)} \u00b5s` : inFull(value));
const counted = (count, noun) => `${inFull(count)} ${noun}${Number(count) === 1 ? "" : "s"}`;
