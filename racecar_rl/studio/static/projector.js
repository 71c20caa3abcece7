// The page for the classroom's wall: everyone's best entry as ghosts, then heats and the final.

import { el, fill } from "../static/dom.js";
import { pause } from "../static/poll.js";
import { attempt, button, dialog, get, post } from "./api.js";
import { broadcast } from "./broadcast.js";
import { setup } from "./races.js";

const GHOSTS = { id: 0, title: "Whole class", state: "done" };

export function projectorPage(id, signal) {
  const [title, rounds, race] = [el("div"), el("div.row"), broadcast(signal, () => chosen || play(0))];
  const failures = el("div");
  const element = el("div.projector", el("div.bar", title, rounds), failures, race.element);
  let [chosen, heats, turn] = [0, [], 0];

  // The ghosts race again and again, each time with the newest entries.
  async function play(round) {
    const mine = ++turn;
    chosen = round;
    showRounds();
    while (mine === turn && !signal.aborted) {
      const replay = await get(`races/${id}/${round ? `heats/${round}` : "ghosts"}`).catch(() => null);
      if (replay && mine === turn) race.play(replay);
      if (replay?.cars.length) return;
      await pause(2000);
    }
  }

  function showRounds() {
    const next = () => post(`races/${id}/heats`);
    const start = () =>
      dialog(
        "Start the heats?",
        el("p", "This closes the race. The best 36 then race in heats of up to six, with real contact."),
        "Start",
        next,
      );
    const pick = ({ id: round, title: name, state }) =>
      el("button.plain", { "aria-pressed": `${round === chosen}`, disabled: state !== "done", onclick: () => play(round) }, name);
    const failed = heats.filter(({ state }) => state === "failed");
    fill(failures, failed, () => failed.map((heat) => el("p.message", `${heat.title} failed. ${heat.error}`)));
    function nextButton() {
      if (failed.length) return button("primary", "Try again", next);
      if (!heats.length) return button("primary", "Start the heats", start);
      return !heats.some((heat) => heat.title === "Final") && button("primary", "Make the final", next);
    }
    fill(rounds, [heats, chosen], () => [
      ...[GHOSTS, ...heats].map(pick),
      nextButton(),
      button("plain", "Full screen", () => element.requestFullscreen()),
    ]);
  }

  attempt(async () => {
    const rules = await get(`races/${id}`);
    title.append(el("h1", el("a", { href: `#race=${id}` }, rules.name)), el("span.muted", setup(rules)));
    await play(0);
  });

  function show(news) {
    heats = news.heats;
    showRounds();
  }

  return { element, source: () => `api/races/${id}/heats`, show };
}
