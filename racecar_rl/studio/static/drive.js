// A lap by keyboard or touch, against a model's ghost.

import { el } from "../static/dom.js";
import { lapTime } from "../static/format.js";
import { attempt, button } from "./api.js";
import { follow, SUBSTEP } from "./bicycle.js";
import { animate, COLOURS, poseAt, trackMap } from "./map.js";
import { raced } from "./match.js";

const KEYS = { ArrowLeft: "left", KeyA: "left", ArrowRight: "right", KeyD: "right", ArrowUp: "go", KeyW: "go" };
const FULL_LOCK = Math.PI / 6;
const PENALTY_SECONDS = { "Off the track": 2, Crashed: 5 };
const CAR_HALF_WIDTH = 0.1;

export function drivePage(model, signal) {
  const map = trackMap("Your car and the ghost, from above");
  const [banner, clock] = [el("span.outcome.complete", { role: "status" }, "Lining up…"), el("strong.clock")];
  const held = new Set();
  let [job, lap] = [null, null];

  function pedal(name, text) {
    const release = () => held.delete(name);
    const onpointerdown = (event) => (event.preventDefault(), held.add(name));
    return el(
      `button.pedal.${name}`,
      {
        "aria-label": name,
        tabindex: -1,
        onpointerdown,
        onpointerup: release,
        onpointerleave: release,
        oncontextmenu: () => false,
      },
      text,
    );
  }

  for (const [type, verb] of [
    ["keydown", "add"],
    ["keyup", "delete"],
  ]) {
    window.addEventListener(type, (event) => event.code in KEYS && (event.preventDefault(), held[verb](KEYS[event.code])), {
      signal,
    });
  }
  window.addEventListener("blur", () => held.clear(), { signal });
  const restart = () => job && (lap = new Lap(job));

  animate(signal, (elapsed) => {
    if (!lap) return;
    const { replay, outcome } = job;
    lap.advance(elapsed, held.has("left") - held.has("right"), held.has("go"));
    const [moment, { x, y, yaw }] = [lap.seconds * replay.hz, lap.car];
    map.draw(replay.track, () => {
      map.objects(replay.objects, moment);
      map.body(poseAt(replay.cars[0], moment), "#ffffff99");
      map.tag(poseAt(replay.cars[0], moment), replay.cars[0].name, "#ffffff");
      map.body([x, y, yaw], COLOURS[0]);
    });
    const theirs = outcome.results[0].best_lap_seconds;
    clock.textContent = `You ${lapTime(lap.seconds)} · ghost ${lapTime(theirs)}`;
    const verdict = lap.seconds < (theirs ?? Infinity) ? "You win" : "The ghost wins";
    const text = lap.isHome
      ? `${verdict}: your lap took ${lapTime(lap.seconds)}`
      : lap.seconds
        ? lap.incident
        : "Hold ↑ or Go to start";
    if (banner.textContent !== text) Object.assign(banner, { textContent: text, hidden: !text });
  });

  attempt(async () => {
    job = await raced([model], { laps: 1 }, signal);
    restart();
  });
  const heading = el("div.bar", el("h1", "Drive"), clock, button("plain", "Start again", restart));
  const pedals = el("div.pedals", pedal("left", "←"), pedal("right", "→"), pedal("go", "Go"));
  const help = el(
    "p.muted",
    "Steer with ← and →, and hold ↑ to go as fast as the model can. Leaving the track costs 2 seconds, and a crash 5.",
  );
  return {
    element: el(
      "div.drive",
      el("a.back", { href: "#" }, "← Workshop"),
      heading,
      el("div.field", map.canvas, banner),
      pedals,
      help,
    ),
  };
}

class Lap {
  constructor({ replay, label }) {
    const [x, y, yaw] = poseAt(replay.cars[0], 0);
    Object.assign(this, { replay, label, seconds: 0, owed: 0, resumes: 0, incident: "", isHome: false, passed: 0 });
    this.car = { x, y, yaw, speed: 0, steering: 0, yawRate: 0 };
    this.line = replay.track.is_loop ? replay.track.centre.slice(0, -1) : replay.track.centre;
  }

  advance(elapsed, turn, isGoing) {
    if (!this.seconds && !isGoing) return;
    for (this.owed += elapsed; this.owed > 0 && !this.isHome; this.owed -= SUBSTEP) {
      if ((this.seconds += SUBSTEP) < this.resumes) continue;
      this.incident = "";
      follow(this.car, this.label.car, turn * FULL_LOCK, isGoing ? this.label.top_speed : 0);
      this.judge();
    }
  }

  waypoint(number) {
    const { line, replay } = this;
    return line[replay.track.is_loop ? (number + line.length) % line.length : Math.min(Math.max(number, 0), line.length - 1)];
  }

  // From the stretch of centre line that starts at a waypoint.
  distance(number) {
    const [[ax, ay], [bx, by]] = [this.waypoint(number), this.waypoint(number + 1)];
    const [dx, dy, px, py] = [bx - ax, by - ay, this.car.x - ax, this.car.y - ay];
    const share = Math.min(Math.max((px * dx + py * dy) / (dx * dx + dy * dy || 1), 0), 1);
    return Math.hypot(px - share * dx, py - share * dy);
  }

  judge() {
    const { replay, car } = this;
    const near = [0, 1, 2, 3, 4, 5, 6, -1, -2].map((ahead) => this.passed + ahead).filter((number) => number >= 0);
    this.passed = near.reduce((best, number) => (this.distance(number) < this.distance(best) ? number : best));
    this.isHome = this.passed >= this.line.length - (replay.track.is_loop ? 0 : 2);
    const hit = replay.objects.find((thing) => {
      const [x, y] = poseAt(thing, this.seconds * replay.hz);
      return Math.hypot(car.x - x, car.y - y) < thing.size[1] / 2 + CAR_HALF_WIDTH;
    });
    this.incident = hit ? "Crashed" : this.distance(this.passed) > replay.track.width / 2 + CAR_HALF_WIDTH ? "Off the track" : "";
    if (!this.incident) return;
    this.resumes = this.seconds + PENALTY_SECONDS[this.incident];
    const from = (number) => Math.hypot(this.waypoint(number)[0] - car.x, this.waypoint(number)[1] - car.y);
    while (hit && from(this.passed) < 0.8 && this.passed < this.line.length) this.passed++; // past what it hit
    const [[x, y], [aheadX, aheadY]] = [this.waypoint(this.passed), this.waypoint(this.passed + 2)];
    this.car = { x, y, yaw: Math.atan2(aheadY - y, aheadX - x), speed: 0, steering: 0, yawRate: 0 };
  }
}
