// Where the work goes: ranked by module, operator or label, each opening onto its calls.

const RANKINGS = [
  ["module", data.groups.mergedModules],
  ["each layer", data.groups.modules.length > data.groups.mergedModules.length ? data.groups.modules : []],
  ["operator", data.groups.operators],
  ["label", data.groups.labels],
].filter(([, groups]) => groups.length);
const work = { ranking: RANKINGS[0], table: new Table(find("#ranking")) };

const costColumns = () => [
  figureColumn("FLOPs without attention", "flops", "FLOP", "lacksFlops"),
  figureColumn("attention FLOPs", "attention", "FLOP", "lacksAttention"),
  figureColumn("bytes moved", "bytes", "B", "lacksBytes"),
  ...timeColumns(),
];
const allFlops = ({ flops, attention }) => (flops === null || attention === null ? null : flops + attention);

// What ranks the rows at first: the best measure of work that the report has.
function shareOfWork(group) {
  const whole = costsOfGroup(group);
  if (isMeasured) return shareColumn("share of device time", (row) => row.measuredTime, whole.measuredTime);
  if (hardware) return shareColumn("share of roofline time", (row) => row.leastTime, whole.leastTime);
  if (allFlops(whole) === 0n) return shareColumn("share of bytes moved", (row) => row.bytes, whole.bytes);
  return shareColumn("share of FLOPs, with attention", allFlops, allFlops(whole));
}

function buildWork() {
  const tabs = RANKINGS.map((ranking) => {
    const input = element("input", { type: "radio", name: "ranking", autocomplete: "off" });
    input.checked = ranking === work.ranking;
    input.onchange = () => {
      work.ranking = ranking;
      showWork();
    };
    return element("label", {}, input, `By ${ranking[0]}`);
  });
  find("#rankings").append(...tabs);
  find("#work").hidden = !RANKINGS.length;
}

function showWork() {
  if (!work.ranking) return;
  const [heading, groups] = work.ranking;
  const { highs } = memory.profile;
  const rows = groups.map((group) => {
    const peak = highs ? greatest([0n, ...callsOf(group).map((call) => highs[call.index].level)]) : null;
    return { name: group.name, ...costsOfGroup(group), peak, details: () => groupDetails(group) };
  });
  rows.sort((a, b) => Number((b.bytes ?? 0n) - (a.bytes ?? 0n))); // For ties.
  const share = shareOfWork(data.totals);
  const peak = devices.length ? [figureColumn(`peak on ${memory.device}`, "peak", "B")] : [];
  work.table.draw([textColumn(heading, (row) => row.name), share, countColumn("calls", "count"), ...costColumns(), ...peak], rows);
}

function groupDetails(group) {
  const rows = likeCalls(callsOf(group)).map((members) => ({ first: members[0], ...costsOf(members) }));
  rows.sort((a, b) => Number((b.bytes ?? 0n) - (a.bytes ?? 0n)));
  const describe = ({ first }) => element("span", {}, callLink(first), ...signature(first.node));
  const share = shareOfWork(group);
  const columns = [textColumn("call", (row) => row.first.name, describe), share, countColumn("calls", "count"), ...costColumns()];
  const formulas = costColumns().slice(0, 3).map(({ title }, index) => [title, data.formulas[group.formulas[index]]]);
  const lines = formulas.filter(([, text]) => symbolsOf(text).length).map(([title, text]) => element("p", {}, `${title}: `, code(text)));
  return [subTable(columns, rows), element("div", { class: "formulas faint" }, ...lines)];
}

const collectivesTable = new Table(find("#collectives > div"), "bytes");

function showCollectives() {
  find("#collectives").hidden = !data.collectives.length;
  const rows = data.collectives.map((each) => ({ ...each, size: each.bytes === null ? 0n : valueOf(each.bytes), lacks: each.bytes === null }));
  const recorded = (title, key) => textColumn(title, (row) => row[key], (row) => row[key] ?? faint("not recorded"));
  const columns = [textColumn("kind", (row) => row.kind), recorded("group", "group"), recorded("ranks", "group_size")];
  collectivesTable.draw([...columns, countColumn("calls", "calls"), figureColumn("bytes", "size", "B", "lacks")], rows);
}
