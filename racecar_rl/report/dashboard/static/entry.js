// The page of one run, or of a race that has a folder of its own.

import { charts } from "./charts.js";
import { el, fill } from "./dom.js";
import { driving } from "./driving.js";
import * as format from "./format.js";
import { query } from "./poll.js";
import { results } from "./results.js";
import { videos } from "./videos.js";

export function entryPage(id, signal) {
  const [heading, tiles, races] = [el("div"), el("dl.tiles"), el("section")];
  const [curves, player, settings] = [charts(signal), videos(id), el("div")];
  const tested = el("p.muted.tested");
  const live = el("div.live", { hidden: "" }, curves.element);
  const details = el("details.card.settings", { hidden: "" }, el("summary", "Settings"), settings);
  const later = el("div.pair", player.element, races);
  const back = id !== "." && el("a.back", { href: "#runs" }, "← All runs");
  const element = el("div", back, heading, tiles, tested, live, later, details);
  let isDriving = false;

  async function show({ missing, name = "Not found", run, ...page }) {
    document.title = `${name} · racecar`;
    fill(heading, [name, run && [run.state, run.problems, format.setup(run)]], () => [
      el("div.title", el("h1", name), run && format.state(run)),
      run && el("span.muted", format.setup(run)),
      ...(run ? format.problems(run) : []),
      missing && el("p.message", "There is no such run in this folder. It may have been moved or deleted."),
    ]);
    tiles.hidden = tested.hidden = live.hidden = details.hidden = !run;
    fill(races, page.results ?? [], results);
    player.show(page.clips ?? []);
    if (!run) return;
    if (!isDriving && page.has_lap && run.state !== "imported") {
      isDriving = true;
      live.prepend(driving(id, signal));
    }
    fill(tiles, run, figures);
    fill(tested, `${format.tested(run)} ${run.caveat}`, (text) => text);
    fill(settings, page.settings, (all) => all.map(setting));
    await curves.show(page.charts);
  }

  return { element, source: () => `api/entry?${query(["id", id], ["along", curves.along])}`, show };
}

function figures({ test, ...run }) {
  const shortfall = test && test.completed < test.trials && `mean progress ${format.percent(test.mean_progress)}`;
  return [
    ["Test laps completed", format.testLaps(test), test ? shortfall : "no stored test"],
    ["Median test lap", format.lapTime(test?.median_lap_seconds), test?.completed && `best ${format.lapTime(test.best_lap_seconds)}`],
    ["Training completion", format.percent(run.completion), format.latest(run)],
    ["Training reward", format.count(run.reward), "reward" in run && format.latest(run)],
    ["Steps", format.count(run.steps), run.speed && `${format.count(run.speed)} a second`],
    ["Trained for", format.duration(run.seconds)],
  ].map(([name, value, remark]) => el("div.card", el("dt", name), el("dd", value, format.remark(remark))));
}

function setting([name, meaning, value]) {
  return el("div.setting", { title: meaning }, el("span.muted", name), el("span", value));
}
