// Replays the newest checkpoint's lap in real time, and asks for a newer one as each replay ends.

import { el } from "./dom.js";
import { count, lapTime } from "./format.js";
import { drawPlan } from "./plan.js";
import { ask, pause, query } from "./poll.js";

const REST_SECONDS = 1.5; // on the last frame, so that the outcome can be read
const ASKING_MS = 2000;

export function driving(id, signal) {
  const [plan, camera] = [el("canvas.plan"), el("canvas", { width: 160, height: 120 })];
  const [note, outcome, which] = [el("p.note", "Driving a lap…"), el("span.outcome"), el("span.muted")];
  const gauges = Object.fromEntries(["Time", "Progress", "Speed", "Steering"].map((name) => [name, el("dd")]));
  const readings = el("dl", Object.entries(gauges).map(([name, gauge]) => el("div", el("dt", name), gauge)));
  const seen = el("figure", camera, el("figcaption"));
  const stage = el("div", { hidden: "" }, el("div.field", plan, outcome), el("div.cockpit", seen, readings));
  const element = el("section", el("div.bar", el("h2", "Latest policy"), which), el("div.card.driving", note, stage));

  function draw(lap, pictures, seconds) {
    const last = lap.speed.length - 1;
    const moment = Math.min(seconds * lap.hz, last);
    const step = Math.floor(moment);
    drawPlan(plan, pictures.plan, lap, moment);
    if (pictures.camera[step]) camera.getContext("2d").drawImage(pictures.camera[step], 0, 0);
    const steering = lap.steering[step];
    gauges.Time.textContent = lapTime((step + 1) / lap.hz);
    gauges.Progress.textContent = `${lap.progress[step]} %`;
    gauges.Speed.textContent = `${lap.speed[step].toFixed(1)} m/s`;
    gauges.Steering.textContent = `${Math.abs(steering)}° ${steering > 0 ? "left" : steering < 0 ? "right" : ""}`;
    outcome.hidden = step < last;
  }

  async function replay(lap, pictures) {
    const start = performance.now();
    let seconds = 0;
    while (seconds < lap.seconds && !signal.aborted) {
      draw(lap, pictures, seconds);
      await new Promise(requestAnimationFrame);
      seconds = (performance.now() - start) / 1000;
    }
    draw(lap, pictures, lap.seconds);
  }

  async function prepare(lap) {
    const [background, ...frames] = await Promise.all([lap.plan, ...lap.camera].map(picture));
    Object.assign(plan, { width: background.width, height: background.height });
    which.textContent = `checkpoint ${lap.checkpoint}, after ${count(lap.steps)} steps`;
    outcome.textContent = lap.complete ? `Lap in ${lapTime(lap.seconds)}` : `${lap.status} at ${lap.progress.at(-1)} %`;
    outcome.classList.toggle("complete", lap.complete);
    camera.hidden = !frames.length;
    seen.lastChild.textContent = frames.length ? "Driver's camera" : "It drives without a camera.";
    return { plan: background, camera: frames };
  }

  async function follow() {
    let [lap, pictures] = [{ version: "" }, null];
    while (!signal.aborted) {
      const asked = ask(`api/lap?${query(["id", id], ["shown", lap.version])}`);
      if (pictures) await pause(1000 * REST_SECONDS);
      const newer = JSON.parse(await asked);
      if (newer) {
        lap = newer;
        pictures = lap.message ? null : await prepare(lap);
        note.textContent = lap.message;
        [note.hidden, stage.hidden, which.hidden] = [!lap.message, !pictures, !pictures];
      }
      await (pictures ? replay(lap, pictures) : pause(ASKING_MS));
    }
  }

  follow();
  return element;
}

function picture(address) {
  return new Promise((resolve) => {
    const image = el("img", { src: address, onload: () => resolve(image) });
  });
}
