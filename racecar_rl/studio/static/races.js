// A class's races: the list, opening one, and each one's leaderboard and entries.

import { el, fill, stackedTable } from "../static/dom.js";
import { several, when } from "../static/format.js";
import { query } from "../static/poll.js";
import { button, dialog, field, get, menu, place, post, tell } from "./api.js";
import { stateOf } from "./model.js";
import { RACE_TYPES, trackName, trackPicker } from "./tracks.js";

const RANKINGS = { total: "Total time", best: "Best lap", mean: "Mean lap" };

export const setup = (race) =>
  `${trackName(race.track)} · ${RACE_TYPES[race.race_type]} · ${several(race.laps, "lap")} · ranked by ${RANKINGS[race.ranking].toLowerCase()}`;
export const timeOf = ({ time, covered }) => (time ? `${time.toFixed(2)} s` : `${covered.toFixed(2)} laps`);
const closing = (race) =>
  el(
    `span.state.${race.is_open ? "finished" : "closed"}`,
    !race.is_open ? "closed" : race.closes ? `open until ${when(race.closes)}` : "open",
  );

export function racesPage(me) {
  const list = el("div.stack");
  const element = el("div", el("div.bar", el("h1", "Races"), me.is_teacher && button("primary", "Open a race", openRace)), list);
  const card = (race) =>
    el(
      "a.card.race",
      { href: `#race=${race.id}` },
      el("div.bar", el("h2", race.name), closing(race)),
      el("span.muted", setup(race)),
    );
  const none = el(
    "p.card.muted",
    me.is_teacher ? "Open a race, and your students can enter their models." : "The teacher has not opened a race yet.",
  );
  return {
    element,
    source: () => "api/races",
    show: ({ races }) => fill(list, races, () => (races.length ? races.map(card) : none)),
  };
}

async function openRace() {
  const { tracks, cars, draft } = await get("catalogue");
  let { track } = draft;
  const picker = trackPicker(tracks, track, (name) => (track = name));
  const number = (value, min, max, step = 1) => el("input", { type: "number", value, min, max, step, required: value !== "" });
  const inputs = {
    name: ["Name", el("input", { value: `Round ${(await get("races")).races.length + 1}`, maxlength: 30, required: "" })],
    race_type: ["Kind of race", menu(RACE_TYPES)],
    car: ["Car", menu(Object.fromEntries(cars.map((name) => [name, name])))],
    laps: ["Laps", number(3, 1, 10)],
    ranking: ["Ranked by", menu(RANKINGS)],
    off_track_penalty: ["Seconds for leaving the track", number(2, 0, 30, "any")],
    collision_penalty: ["Seconds for a crash", number(5, 0, 30, "any")],
    max_entries: ["Entries for each student", number(10, 1, 100)],
    minutes: ["Closes after (minutes, or never)", number("", 0.1, 525600, "any")],
  };
  const content = el(
    "div.wide",
    picker.element,
    el(
      "div.fields",
      Object.values(inputs).map((each) => field(...each)),
    ),
  );
  dialog("Open a race", content, "Open", async () => {
    const read = (input) => (input.type !== "number" ? input.value : input.value ? input.valueAsNumber : null);
    const { id } = await post("races", {
      track,
      ...Object.fromEntries(Object.entries(inputs).map(([key, [, input]]) => [key, read(input)])),
    });
    location.hash = `race=${id}`;
  });
}

export function racePage(id, me) {
  const [heading, board, mine] = [el("div"), el("section"), el("section")];
  const element = el("div", el("a.back", { href: "#races" }, "← Races"), heading, el("div.columns", board, mine));

  async function enter() {
    const models = (await get("desk")).models.filter(({ state }) => state === "done");
    if (!models.length) return tell("Train a model in the workshop first.");
    const options = models.map((model) =>
      el("option", { value: model.id }, `${model.label.name} on ${trackName(model.label.track)}: ${stateOf(model)}`),
    );
    const chosen = el("select", options);
    dialog("Enter a model", field("Model", chosen), "Enter", () => post(`races/${id}/entries`, { model: Number(chosen.value) }));
  }

  const tools = (race) => [
    race.is_open && button(me.is_teacher ? "plain" : "primary", "Enter a model", enter),
    el("a.plain", { href: `#${query(...["track", "race_type", "car"].map((key) => [key, race[key]]))}` }, "Train for this race"),
    me.is_teacher && el("a.primary", { href: `#projector=${id}` }, "Projector"),
    me.is_teacher &&
      race.is_open &&
      button("plain", "Close the race", () =>
        dialog("Close the race?", el("p", "Nobody can enter it after that."), "Close", () => post(`races/${id}/close`)),
      ),
  ];

  function show({ standings, mine: entries, ...race }) {
    const rules = `Car: ${race.car}. Leaving the track costs ${race.off_track_penalty} s, and a crash ${race.collision_penalty} s.`;
    fill(heading, race, () => [
      el("div.title", el("h1", race.name), closing(race)),
      el("p.muted", `${setup(race)}. ${rules}`),
      el("div.row", tools(race)),
    ]);
    fill(board, standings, () => [
      el("h2", "Leaderboard"),
      standings.length ? leaderboard(standings, race, me) : el("p.card.muted", "Nobody has entered yet."),
    ]);
    const used = entries.filter(({ state }) => state !== "failed").length;
    fill(
      mine,
      entries,
      () =>
        entries.length > 0 && [
          el("h2", `Your entries: ${used} of ${race.max_entries}`),
          el("ul.card.entries", entries.toReversed().map(entry)),
        ],
    );
  }

  return { element, source: () => `api/races/${id}`, show };
}

function entry(job) {
  const text =
    { waiting: () => place(job), running: () => "Racing…", done: () => `${timeOf(job)}, ${several(job.incidents, "incident")}` }[
      job.state
    ]?.() ?? job.error;
  return el("li.bar", el("span.name", job.model), el("span", text));
}

function leaderboard(standings, race, me) {
  const rows = standings.map((row) =>
    el(
      "tr",
      { "aria-current": row.owner === me.id && "true" },
      el("td.position", `${row.position}`),
      el("td.name", row.name),
      el("td.number", el("strong", timeOf(row))),
      el("td.number", row.time && row.position > 1 ? `+${(row.time - standings[0].time).toFixed(2)} s` : "–"),
      el("td.number", `${row.incidents}`),
      el("td.number", `${row.entries}`),
    ),
  );
  const head = [
    el("th", "#"),
    el("th", "Racer"),
    ...[RANKINGS[race.ranking], "Gap", "Incidents", "Entries"].map((name) => el("th.number", name)),
  ];
  return el("div.card.runs.result", stackedTable(head, rows));
}
