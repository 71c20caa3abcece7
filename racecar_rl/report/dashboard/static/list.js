// The first page: every run and race in the folder.

import { el, fill, stackedTable } from "./dom.js";
import * as format from "./format.js";
import { query } from "./poll.js";

const COLUMNS = [
  { key: "name", title: "Run", style: "name", rising: true, cell: name },
  { key: "state", title: "State", style: "plain", rising: true, cell: format.state },
  { key: "share", title: "Test laps", style: "number", cell: (run) => format.testLaps(run.test) },
  { key: "median", title: "Median test lap", style: "number", rising: true, cell: (run) => format.lapTime(run.median) },
  { key: "completion", title: "Training completion", style: "number", cell: completion },
  { key: "steps", title: "Steps", style: "number", cell: (run) => format.count(run.steps) },
  { key: "seconds", title: "Trained for", style: "number", cell: (run) => format.duration(run.seconds) },
  { key: "started", title: "Started", style: "number.muted", cell: (run) => format.when(run.started) },
];
const collator = new Intl.Collator(undefined, { numeric: true });

// These outlast a visit to another page.
const chosen = new Set();
const view = { key: "started", rising: false, filter: "" };

export function listPage() {
  let runs = [];
  const [heading, empty, races] = [el("div"), el("div"), el("section")];
  const filter = el("input", { type: "search", placeholder: "Filter", "aria-label": "Filter", value: view.filter });
  const compare = el("button.primary", { onclick: () => (location.hash = query(...picked())) });
  const tools = el("div.bar.tools", { hidden: "" }, filter, compare);
  const [head, body] = [el("tr"), el("tbody")];
  const list = el("div.card.runs.list", { hidden: "" }, el("div.scroll", el("table.stacked", el("thead", head), body)));
  const rows = new Map();
  const picked = () => runs.filter((run) => chosen.has(run.id)).map((run) => ["compare", run.id]);

  filter.oninput = () => {
    view.filter = filter.value;
    draw();
  };

  function header({ key, title, style, rising = false }) {
    const onclick = () => {
      Object.assign(view, { key, rising: view.key === key ? !view.rising : rising });
      draw();
    };
    const order = view.key === key && (view.rising ? "ascending" : "descending");
    return el(`th.${style}`, { "aria-sort": order }, el("button", { onclick }, title));
  }

  // A row stays the same element while its figures change, so that no click or focus is lost.
  function row(run) {
    if (!rows.has(run.id)) {
      const box = el("input", { type: "checkbox", "aria-label": `Compare ${run.name}`, checked: chosen.has(run.id) });
      box.onchange = () => {
        if (box.checked) chosen.add(run.id);
        else chosen.delete(run.id);
        draw();
      };
      const cells = COLUMNS.map(({ key, style, title }) => el(`td.${style}`, { "data-label": key !== "name" && title }));
      rows.set(run.id, el("tr", el("td.tick", box), cells));
    }
    const cells = rows.get(run.id).cells;
    COLUMNS.forEach(({ cell }, index) => {
      const content = el("div", cell(run));
      if (!content.isEqualNode(cells[index + 1].firstChild)) cells[index + 1].replaceChildren(content);
    });
    return rows.get(run.id);
  }

  function draw() {
    const wanted = runs.filter(matches).sort(inOrder).map(row);
    if (!wanted.length) wanted.push(el("tr", el("td.muted", { colspan: COLUMNS.length + 1 }, "No run matches.")));
    if (wanted.length !== body.rows.length || wanted.some((each, index) => each !== body.rows[index])) {
      body.replaceChildren(...wanted);
    }
    fill(head, [view.key, view.rising], () => [el("th.tick"), ...COLUMNS.map(header)]);
    compare.disabled = picked().length < 2;
    compare.textContent = compare.disabled ? "Tick runs to compare" : `Compare ${picked().length} runs`;
  }

  function show(data) {
    runs = data.runs.map(sortable);
    if ([...runs, ...data.races].some(({ id }) => id === ".")) return location.replace("#run=."); // the folder itself
    const training = runs.filter((run) => run.state === "training").length;
    const total = `${format.several(runs.length, "run")}${training ? `, ${training} training` : ""}`;
    document.title = `${data.folder} · racecar`;
    fill(heading, [data.folder, total, data.races.length], ([folder, , raced]) => [
      el("h1", folder),
      el("span.muted", total, raced > 0 && " · "),
      raced > 0 && el("button.jump", { onclick: () => races.scrollIntoView() }, format.several(raced, "race")),
    ]);
    fill(empty, runs.length + data.races.length ? null : data.command, (command) => command && invitation(command));
    fill(races, data.races, raceList);
    list.hidden = !runs.length;
    tools.hidden = runs.length < 2;
    draw();
  }

  return { element: el("div", heading, tools, empty, list, races), source: () => "api/list", show };
}

function sortable(run) {
  const { test } = run;
  return { ...run, share: test ? test.completed / test.trials : undefined, median: test?.median_lap_seconds ?? undefined };
}

function matches(run) {
  const text = `${run.name} ${run.state} ${format.setup(run)}`.toLowerCase();
  return view.filter.toLowerCase().split(" ").every((word) => text.includes(word));
}

// Runs without the figure come last, either way.
function inOrder(first, second) {
  const [a, b] = [first[view.key], second[view.key]];
  if (a === undefined || b === undefined) return (a === undefined) - (b === undefined);
  return (typeof a === "string" ? collator.compare(a, b) : a - b) * (view.rising ? 1 : -1);
}

function name(run) {
  return [format.link(run), el("small.muted", run.problems[0] ?? format.setup(run))];
}

function completion({ spark, completion, episodes }) {
  const points = spark.map((value, index) => `${(100 * index) / Math.max(spark.length - 1, 1)},${24 - 0.22 * value}`);
  const line = el("svg.spark", { viewBox: "0 0 100 26" }, el("polyline", { points: points.join(" ") }));
  return [line, el("span.figure", { title: format.latest({ episodes }) }, format.percent(completion))];
}

function invitation(command) {
  return el(
    "div.card.empty",
    el("img", { src: "static/icon.svg", alt: "", width: 56, height: 56 }),
    el("h2", "No runs here yet"),
    el("p.muted", "Start one in another terminal, and it appears here as it trains."),
    el("code", command),
  );
}

function raceList(races) {
  const rows = races.map((race) =>
    el(
      "tr",
      el("td.name", format.link(race), el("small.muted", race.title)),
      el("td.words", race.verdict),
      el("td.number.muted", format.when(race.time)),
    ),
  );
  const head = [el("th", "Race"), el("th", "Latest result"), el("th.number", "Raced")];
  return races.length ? [el("h2", "Races"), el("div.card.runs", stackedTable(head, rows))] : [];
}
