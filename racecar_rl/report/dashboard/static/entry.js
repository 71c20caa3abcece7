// The page of one run, or of a race that has a folder of its own.

import { charts } from "./charts.js";
import { el, fill, table } from "./dom.js";
import { driving } from "./driving.js";
import * as format from "./format.js";
import { query } from "./poll.js";
import { videos } from "./videos.js";

const FIRST_FIGURE = 2; // in a result's row, after a number and a name

export function entryPage(id, signal) {
  const [heading, tiles, results] = [el("div"), el("dl.tiles"), el("section")];
  const [curves, player, settings] = [charts(signal), videos(id), el("div")];
  const live = el("div.live", { hidden: "" }, curves.element);
  const details = el("details.card.settings", { hidden: "" }, el("summary", "Settings"), settings);
  const later = el("div.pair", player.element, results);
  const back = id !== "." && el("a.back", { href: "#" }, "← All runs");
  const element = el("div", back, heading, tiles, live, later, details);
  let isDriving = false;

  async function show({ missing, name = "Not found", run, ...page }) {
    document.title = `${name} · racecar`;
    fill(heading, [name, run && [run.state, run.problems, format.setup(run)]], () => [
      el("div.title", el("h1", name), run && format.state(run)),
      run && el("span.muted", format.setup(run)),
      ...(run ? format.problems(run) : []),
      missing && el("p.message", "There is no such run in this folder. It may have been moved or deleted."),
    ]);
    tiles.hidden = live.hidden = details.hidden = !run;
    fill(results, page.results ?? [], (all) => (all.length ? [el("h2", "Races"), ...all.map(result)] : []));
    player.show(page.clips ?? []);
    if (!run) return;
    if (!isDriving && run.state !== "imported") {
      isDriving = true;
      live.prepend(driving(id, signal));
    }
    fill(tiles, run, figures);
    fill(settings, page.settings, (all) => all.map(setting));
    await curves.show(page.charts);
  }

  return { element, source: () => `api/entry?${query(["id", id], ["along", curves.along])}`, show };
}

function figures(run) {
  return [
    ["Completion", format.percent(run.completion)],
    ["Best lap", format.lapTime(run.lap_time)],
    ["Reward", format.count(run.reward)],
    ["Steps", format.count(run.steps)],
    ["Steps/s", format.count(run.speed)],
    ["Trained for", format.duration(run.seconds)],
  ].map(([name, value]) => el("div.card", el("dt", name), el("dd", value)));
}

function setting([name, meaning, value]) {
  return el("div.setting", { title: meaning }, el("span.muted", name), el("span", value));
}

function result({ title, time, verdict, columns, rows }, index) {
  const style = (column) => (column < FIRST_FIGURE ? "words" : "number");
  const row = (cells) =>
    cells.map((cell, column) =>
      column === cells.length - 1 && cells.length < columns.length
        ? el("td.words.muted", { colspan: columns.length - column }, cell)
        : el(`td.${style(column)}`, cell),
    );
  const head = columns.map((name, column) => el(`th.${style(column)}`, name));
  return el(
    "details.card.result",
    { open: index === 0 },
    el("summary", title, el("small.muted", `${format.when(time)} · ${verdict}`)),
    rows.length > 0 && table(head, rows.map((cells) => el("tr", row(cells)))),
  );
}
