// Where the work goes: ranked by module, operator or label, each opening onto its calls.

const RANKINGS = [
  ["module", data.groups.mergedModules],
  ["each layer", data.groups.modules.length > data.groups.mergedModules.length ? data.groups.modules : []],
  ["operator", data.groups.operators],
  ["label", data.groups.labels],
].filter(([, groups]) => groups.length);
const SHARE = "share of all FLOPs";
const work = { ranking: RANKINGS[0], table: new Table(find("#ranking"), SHARE) };

const costColumns = () => [
  figureColumn("FLOPs without attention", "flops", "FLOP", "lacksFlops"),
  figureColumn("attention FLOPs", "attention", "FLOP"),
  figureColumn("bytes moved", "bytes", "B", "lacksBytes"),
];
const allFlops = ({ flops, attention }) => (flops === null || attention === null ? null : flops + attention);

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
    const peak = highs ? greatest(callsOf(group).map((call) => highs[call.index].level)) : null;
    return { name: group.name, ...costsOfGroup(group), peak, details: () => groupDetails(group) };
  });
  rows.sort((a, b) => Number((b.bytes ?? 0n) - (a.bytes ?? 0n))); // For ties.
  const share = shareColumn(SHARE, allFlops, allFlops(costsOfGroup(data.totals)));
  const peak = devices.length ? [figureColumn(`peak on ${memory.device}`, "peak", "B")] : [];
  work.table.draw([textColumn(heading, (row) => row.name), share, countColumn("calls", "count"), ...costColumns(), ...peak], rows);
}

// Calls of one operator on the same shapes make one row.
function groupDetails(group) {
  const alike = Map.groupBy(callsOf(group), ({ name, node }) => `${name} ${node.inputs} ${node.outputs}`);
  const rows = [...alike.values()].map((members) => ({ first: members[0], ...costsOf(members) }));
  rows.sort((a, b) => Number((b.bytes ?? 0n) - (a.bytes ?? 0n)));
  const describe = ({ first }) => element("span", {}, callLink(first), ...signature(first.node));
  const share = shareColumn("share of these FLOPs", allFlops, allFlops(costsOfGroup(group)));
  const columns = [textColumn("call", (row) => row.first.name, describe), share, countColumn("calls", "count"), ...costColumns()];
  const formulas = costColumns().map(({ title }, index) => [title, data.formulas[group.formulas[index]]]);
  const lines = formulas.filter(([, text]) => symbolsOf(text).length).map(([title, text]) => element("p", {}, `${title}: `, code(text)));
  return [subTable(columns, rows), element("div", { class: "formulas faint" }, ...lines)];
}
