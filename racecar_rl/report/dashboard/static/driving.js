// Replays the newest checkpoint's lap in real time, and asks for a newer one as each replay ends.

import { el } from "./dom.js";
import { count, lapTime } from "./format.js";
import { drawPlan } from "./plan.js";
import { ask, pause, query } from "./poll.js";

const FRAME_MS = 1000 / 30; // the browser may share its cores with the trainer
const REST_MS = 1500; // on the last frame, so that the outcome can be read
const ASKING_MS = 2000;

export function driving(id, signal) {
  const [plan, camera] = [el("canvas.plan"), el("canvas", { width: 160, height: 120 })];
  const note = el("p.note", "Driving a lap, with the CPU time that training leaves…");
  const [outcome, which] = [el("span.outcome"), el("span.muted")];
  const gauges = Object.fromEntries(["Time", "Progress", "Speed", "Steering"].map((name) => [name, el("dd")]));
  const readings = el("dl", Object.entries(gauges).map(([name, gauge]) => el("div", el("dt", name), gauge)));
  const seen = el("figure", camera, el("figcaption"));
  const stage = el("div", { hidden: "" }, el("div.field", plan, outcome), el("div.cockpit", seen, readings));
  const element = el("section", el("div.bar", el("h2", "Latest policy"), which), el("div.card.driving", note, stage));

  function showStep(lap, pictures, step) {
    if (pictures.camera[step]) camera.getContext("2d").drawImage(pictures.camera[step], 0, 0);
    const steering = lap.steering[step];
    gauges.Time.textContent = lapTime((step + 1) / lap.hz);
    gauges.Progress.textContent = `${lap.progress[step]} %`;
    gauges.Speed.textContent = `${lap.speed[step].toFixed(1)} m/s`;
    gauges.Steering.textContent = `${Math.abs(steering)}° ${steering > 0 ? "left" : steering < 0 ? "right" : ""}`;
  }

  async function replay(lap, pictures) {
    const [start, last] = [performance.now(), lap.speed.length - 1];
    let step = -1;
    while (step < last && !signal.aborted) {
      const moment = Math.min(((performance.now() - start) / 1000) * lap.hz, last);
      drawPlan(plan, pictures.plan, lap, moment);
      if (step < Math.floor(moment)) showStep(lap, pictures, (step = Math.floor(moment)));
      outcome.hidden = step < last;
      await pause(FRAME_MS);
    }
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
      if (pictures) await pause(REST_MS);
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
