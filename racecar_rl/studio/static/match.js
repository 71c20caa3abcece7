// A race among one's own models.

import { choice } from "../curve_tools.js";
import { el, stackedTable } from "../static/dom.js";
import { lapTime } from "../static/format.js";
import { query } from "../static/poll.js";
import { attempt, get, post, succeeded } from "./api.js";
import { broadcast } from "./broadcast.js";

const MODES = ["As ghosts", "With contact"];

export async function raced(models, options, signal) {
  const numbers = models.map((model) => (model === "pretrained" ? model : Number(model)));
  const job = await succeeded((await post("matches", { models: numbers, ...options })).id, signal);
  const replay = await get(`jobs/${job.id}/replay`);
  replay.cars.forEach((car, k) => (car.name = job.label.names[k]));
  return { ...job, replay };
}

export function matchPage(models, hasContact, signal) {
  const choose = (mode) =>
    location.replace(`#${query(...models.map((model) => ["match", model]))}${mode === MODES[1] ? "&contact" : ""}`);
  const [results, race] = [el("div", el("p.muted", "Lining up…")), broadcast(signal, () => race.play(replay))];
  const heading = el("div.bar", el("h1", "Race"), choice(MODES, MODES[Number(hasContact)], choose));
  let replay;
  attempt(async () => {
    const job = await raced(models, { has_contact: hasContact }, signal);
    race.play((replay = job.replay));
    const rows = job.outcome.results.map((result, k) =>
      el(
        "tr",
        el("td.name", job.label.names[k]),
        el("td.number", `${result.completed} of ${result.trials}`),
        el("td.number", lapTime(result.best_lap_seconds)),
        el("td.number", result.completed === result.trials ? lapTime(result.total_seconds) : "–"),
        el("td.number", `${result.incidents}`),
      ),
    );
    const head = [el("th", "Model"), ...["Laps", "Best lap", "Total", "Incidents"].map((name) => el("th.number", name))];
    results.replaceChildren(el("h2", "Result"), el("div.card.runs", stackedTable(head, rows)));
  });
  return { element: el("div", el("a.back", { href: "#" }, "← Workshop"), heading, race.element, results) };
}
