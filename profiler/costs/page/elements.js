// Elements are built from text nodes alone, so nothing from a program or a trace is read as markup.

const SVG = "http://www.w3.org/2000/svg";
const ROWS_AT_FIRST = 12;
const ROWS_AT_A_TIME = 100;

const find = (selector) => document.querySelector(selector);

function element(tag, attributes, ...children) {
  const isSvg = ["svg", "path", "circle", "text"].includes(tag);
  const made = isSvg ? document.createElementNS(SVG, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function button(text, onClick, attributes = {}) {
  const made = element("button", { type: "button", ...attributes }, text);
  made.onclick = (event) => {
    event.preventDefault();
    onClick(made);
  };
  return made;
}

const code = (text) => element("code", {}, text);
const faint = (...children) => element("span", { class: "faint" }, ...children);

// For our own messages, which put commands in backticks.
const prose = (text) => text.split("`").map((part, index) => (index % 2 ? code(part) : part));

function figure(value, unit, isLacking = false) {
  if (value === null) return faint("needs a size");
  if (isLacking && !value) return element("span", { class: "unknown" }, "unknown");
  if (!value) return faint("0");
  const shown = element("span", { title: exactly(value, unit) }, current.isExact ? exactly(value, unit) : withUnit(value, unit));
  if (isLacking) shown.append(element("span", { class: "unknown" }, " + unknown"));
  return shown;
}

// Appends some of the items, and a button for the next ones.
function appendInBatches(holder, items, build, batchSize, start = 0) {
  const end = start + batchSize;
  holder.append(...items.slice(start, end).map(build));
  if (end >= items.length) return;
  const showMore = (self) => {
    self.remove();
    appendInBatches(holder, items, build, ROWS_AT_A_TIME, end);
  };
  holder.append(button(`${inFull(items.length - end)} more`, showMore, { class: "more" }));
}

// A table that can be sorted by any column, and keeps its order and its open rows when it is drawn again.
// A column has a `title`, a `value(row)` to sort by, and a `cell(row)` unless the value is text.
// A row with `details()` opens onto what that returns.
class Table {
  constructor(holder, sortedBy) {
    Object.assign(this, { holder, sortedBy, isReversed: false, shown: ROWS_AT_FIRST, open: new Set() });
  }

  draw(columns = this.columns, rows = this.rows) {
    Object.assign(this, { columns, rows });
    const sorter = columns.find((column) => column.title === this.sortedBy) ?? columns.find((column) => !column.isText);
    const rises = Boolean(sorter.isText) !== this.isReversed;
    const keyed = rows.map((row) => [sorter.value(row) ?? -1, row]);
    keyed.sort(([a], [b]) => (a < b ? -1 : a > b ? 1 : 0) * (rises ? 1 : -1));
    const head = columns.map((column) => this.heading(column, column === sorter, rises));
    const body = keyed.slice(0, this.shown).flatMap(([, row]) => this.lines(row));
    const table = element("table", {}, element("thead", {}, element("tr", {}, ...head)), element("tbody", {}, ...body));
    const rest = rows.length - this.shown;
    const more = this.control(`${inFull(rest)} more`, "more", () => (this.shown += ROWS_AT_A_TIME));
    more.className = "more";
    this.holder.replaceChildren(element("div", { class: "scrolls" }, table), rest > 0 ? more : "");
  }

  // Drawing replaces the button, so its successor gets the focus.
  control(text, key, change) {
    const onClick = () => {
      change();
      this.draw();
      this.holder.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
    };
    return button(text, onClick, { class: "plain", "data-key": key });
  }

  heading(column, isSorter, rises) {
    const sort = () => Object.assign(this, { sortedBy: column.title, isReversed: isSorter && !this.isReversed });
    const order = isSorter ? { "aria-sort": rises ? "ascending" : "descending" } : {};
    return element("th", { class: column.isText ? "text" : "", ...order }, this.control(column.title, `by ${column.title}`, sort));
  }

  lines(row) {
    const cells = this.columns.map((column) => (column.cell ?? column.value)(row));
    const isOpen = row.details && this.open.has(row.name);
    if (row.details) {
      cells[0] = this.control(cells[0], `row ${row.name}`, () => this.open.delete(row.name) || this.open.add(row.name));
      cells[0].setAttribute("aria-expanded", isOpen);
    }
    const line = cells.map((cell, index) => element("td", { class: this.columns[index].isText ? "text" : "" }, cell));
    const details = isOpen ? [element("td", { class: "details", colspan: cells.length }, ...row.details())] : null;
    return [line, details].filter(Boolean).map((parts) => element("tr", {}, ...parts));
  }
}

const textColumn = (title, value, cell) => ({ title, value, cell, isText: true });
const countColumn = (title, key) => ({ title, value: (row) => row[key], cell: (row) => inFull(row[key]) });
const figureColumn = (title, key, unit, lacking) => ({
  title,
  value: (row) => row[key],
  cell: (row) => (row[key] === undefined ? "" : figure(row[key], unit, row[lacking])),
});

function shareColumn(title, value, whole) {
  const cell = (row) => {
    if (!whole || value(row) === null) return "";
    const percent = (100 * Number(value(row))) / Number(whole);
    return element("span", { class: "share", style: `--share: ${percent}%` }, `${percent.toFixed(1)}%`);
  };
  return { title, value, cell };
}

function subTable(columns, rows) {
  const holder = element("div", {});
  new Table(holder).draw(columns, rows);
  return holder;
}
