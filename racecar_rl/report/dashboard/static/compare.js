// Several runs on the same charts, with the settings in which they differ.

import { charts } from "./charts.js";
import { el, fill, stackedTable, table } from "./dom.js";
import * as format from "./format.js";
import { query } from "./poll.js";

const DASHES = { solid: "none", dash: "7 4", dot: "2 4" };

export function comparePage(ids, signal) {
  const [title, notes, legend, settings] = [el("h1"), el("div"), el("div.card.runs"), el("div.card.differences")];
  const curves = charts(signal);
  const back = el("a.back", { href: "#runs" }, "← All runs");
  const element = el("div", back, title, notes, legend, curves.element, el("h2", "Settings that differ"), settings);

  async function show({ runs, ...page }) {
    title.textContent = `${format.several(runs.length, "run")} compared`;
    document.title = `${title.textContent} · racecar`;
    const isShort = runs.length < new Set(ids).size;
    fill(notes, [isShort, runs.map((run) => [run.problems, run.caveat])], () => [
      isShort && el("p.message", "Some of these runs are no longer in the folder."),
      ...runs.flatMap(format.problems),
      ...runs.map(({ name, caveat }) => caveat && el("p.muted.tested", `${name}: ${caveat}`)),
    ]);
    fill(legend, runs, standings);
    fill(settings, [page.settings, runs.map((run) => run.id)], () => differences(runs, page.settings));
    await curves.show(page.charts);
  }

  const source = () => `api/compare?${query(...ids.map((id) => ["id", id]), ["along", curves.along])}`;
  return { element, source, show };
}

function swatch({ color, dash }) {
  const line = el("line", { x1: 0, x2: 22, y1: 5, y2: 5, stroke: color, "stroke-dasharray": DASHES[dash] });
  return el("svg.swatch", { viewBox: "0 0 22 10" }, line);
}

function standings(runs) {
  const head = [
    el("th", "Run"),
    el("th", "State"),
    ...["Test laps", "Median test lap", "Training completion", "Training reward", "Steps", "Trained for"].map((name) =>
      el("th.number", name),
    ),
  ];
  const rows = runs.map((run) =>
    el(
      "tr",
      el("td.name", swatch(run), format.link(run), format.remark(format.setup(run))),
      el("td", format.state(run)),
      el("td.number", format.testLaps(run.test)),
      el("td.number", format.lapTime(run.test?.median_lap_seconds)),
      el("td.number", format.percent(run.completion), format.remark(format.latest(run))),
      el("td.number", format.count(run.reward)),
      el("td.number", format.count(run.steps)),
      el("td.number", format.duration(run.seconds)),
    ),
  );
  return stackedTable(head, rows);
}

function differences(runs, settings) {
  if (!settings.length) return el("span.muted", "None: their settings are the same.");
  const rows = settings.map(([name, meaning, ...values]) =>
    el("tr", el("th", { title: meaning }, name), values.map((value) => el("td", value || "–"))),
  );
  return table([el("th", "Setting"), ...runs.map((run) => el("th", swatch(run), run.name))], rows);
}
