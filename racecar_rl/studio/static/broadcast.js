// A race as it happens: the cars with their names on the map, and the order with its gaps.

import { el } from "../static/dom.js";
import { animate, colourOf, poseAt, trackMap } from "./map.js";

const LAP = 10000; // in `covered`
const COUNTDOWN_SECONDS = 3;
const REST_SECONDS = 6;
const LISTED = 30;

// `onend` is called a while after the last car is home.
export function broadcast(signal, onend = () => {}) {
  const map = trackMap("The race from above");
  const [order, clock, banner] = [
    el("ol.order", { "aria-label": "Order" }),
    el("strong.clock"),
    el("span.outcome.complete", { hidden: "" }),
  ];
  const element = el("div.broadcast", el("div.field", map.canvas, banner), el("div.card", clock, order));
  let [replay, seconds, listed] = [null, 0, -1];

  animate(signal, (elapsed) => {
    if (!replay?.cars.length) return;
    const last = Math.max(...replay.cars.map((car) => car.x.length)) - 1;
    const moment = Math.min(Math.max((seconds += elapsed) * replay.hz, 0), last);
    const standings = standingsAt(replay, Math.floor(moment));
    map.draw(replay.track, () => {
      map.objects(replay.objects, moment);
      for (const { car, index, isPaused } of standings.toReversed())
        map.body(poseAt(car, moment), isPaused ? "#6b7280" : colourOf(index));
      for (const { car, index } of standings.slice(0, LISTED)) map.tag(poseAt(car, moment), car.name, colourOf(index));
    });
    banner.hidden = seconds >= 0 && moment < last;
    banner.textContent =
      seconds < 0 ? Math.ceil(-seconds) : standings[0].isHome ? `${standings[0].car.name} is first home` : "Nobody finished";
    if (listed !== (listed = moment < last ? Math.floor(moment / 4) : Infinity)) list(standings, moment);
    if (seconds > last / replay.hz + REST_SECONDS) {
      seconds = -Infinity;
      replay = null;
      onend();
    }
  });

  function list(standings, moment) {
    const lap = Math.min(Math.max(Math.floor(standings[0].covered / LAP), 0) + 1, replay.laps);
    clock.textContent = `Lap ${lap} of ${replay.laps} · ${((moment + 1) / replay.hz).toFixed(1)} s`;
    order.classList.toggle("crowded", standings.length > 12);
    order.replaceChildren(
      ...standings.slice(0, LISTED).map(({ car, index, isHome, isPaused, gap }, k) => {
        const dot = el("i");
        dot.style.background = colourOf(index);
        const text = isHome
          ? `${(car.x.length / replay.hz).toFixed(2)} s ⚑`
          : isPaused
            ? "penalty"
            : k
              ? `+${gap.toFixed(1)} s`
              : "leader";
        return el("li", dot, el("span.name", car.name), el("span.number", text));
      }),
    );
  }

  function play(race) {
    [replay, seconds, listed] = [race, -COUNTDOWN_SECONDS, -1];
    map.draw(race.track);
    if (race.cars.length) return;
    Object.assign(banner, { textContent: "Waiting for the first entry", hidden: false });
    order.replaceChildren();
  }

  return { element, play };
}

// A gap is the time since the leader was where the car is now.
export function standingsAt({ cars, hz, laps }, step) {
  const all = cars.map((car, index) => {
    const covered = car.covered[Math.min(step, car.covered.length - 1)];
    const isHome = step >= car.covered.length - 1 && covered >= laps * LAP;
    return { car, index, covered, isHome, isPaused: car.paused.includes(step) };
  });
  all.sort((a, b) => b.isHome - a.isHome || (a.isHome ? a.car.x.length - b.car.x.length : b.covered - a.covered));
  const passed = (covered) =>
    Math.max(
      all[0].car.covered.findIndex((value) => value >= covered),
      0,
    );
  return all.map((each) => ({ ...each, gap: Math.max(step - passed(each.covered), 0) / hz }));
}
