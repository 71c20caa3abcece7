// One model: its cars getting better on the map, its curve, its video, and what can be done with it.

import { el, fill } from "../static/dom.js";
import { count, lapTime } from "../static/format.js";
import { ask, query } from "../static/poll.js";
import { videos } from "../static/videos.js";
import { askForName, button, get, isUnfinished, place, post, send, succeeded } from "./api.js";
import { animate, colourOf, poseAt, trackMap } from "./map.js";

const HURRY = 4; // times life's speed, while later generations wait to be shown
const GENERATION_SECONDS = 1.2;
const REST_SECONDS = 1;

export function stateOf(model) {
  if (model.state === "waiting") return place(model);
  if (model.state === "running") return "Training…";
  if (model.state === "failed") return "Failed";
  const { completed, trials, median_lap_seconds, mean_progress } = model.outcome.test;
  return completed
    ? `${lapTime(median_lap_seconds)} a lap, ${Math.floor((100 * completed) / trials)} % finished`
    : `No lap yet: ${mean_progress.toFixed(0)} % of the way`;
}

export function modelPanel(first, { edit, clone }, signal) {
  const { id, label } = first;
  const map = trackMap("Sixteen cars that the model drives, at a moment of its training");
  const [status, caption, curve, tools, player] = [
    el("div.bar", { role: "status" }),
    el("span.muted"),
    el("div"),
    el("div.row"),
    videos(label.id),
  ];
  const slider = el("input", { type: "range", min: 0, max: 0, value: 0, "aria-label": "Moment of training", hidden: "" });
  const element = el("div", map.canvas, el("div.under", status, caption, slider, curve, tools, player.element));
  let [replay, generations, shown, seconds, isFollowing, news] = [null, [], 0, 0, true, ""];
  get(`track?${query(["name", label.track])}`).then(
    (track) => replay || map.draw(track),
    () => {},
  );

  function turnTo(index) {
    [shown, seconds, slider.value] = [index, 0, index];
    const { steps, finished, lap_seconds } = generations[shown];
    const laps = finished ? `${finished.toFixed(0)} % of the cars finish, in ${lapTime(lap_seconds)}` : "no car finishes";
    caption.textContent = `After ${count(steps)} steps, ${laps}.`;
    drawCurve();
  }

  const drawCurve = () => fill(curve, [generations.length, shown], () => learningCurve(generations, shown, label.steps));

  slider.oninput = () => {
    isFollowing = slider.valueAsNumber === generations.length - 1;
    turnTo(slider.valueAsNumber);
  };

  animate(signal, (elapsed) => {
    if (!generations.length || !element.offsetParent) return;
    const isBehind = isFollowing && shown < generations.length - 1;
    const { cars } = generations[shown];
    const moment = (seconds += elapsed * (isBehind ? HURRY : 1)) * replay.hz;
    map.draw(replay.track, () =>
      cars.forEach((car, k) => {
        const isOver = moment >= car.x.length;
        const trail = [4, 3, 2, 1, 0].map((back) => poseAt(car, Math.max(moment - back, 0)));
        if (!isOver) map.stroke([trail], `${colourOf(k)}88`, 0.05);
        map.body(trail.at(-1), isOver && car.has_failed ? "#6b7280" : colourOf(k));
      }),
    );
    const hasEnded = moment > Math.max(...cars.map((car) => car.x.length)) + REST_SECONDS * replay.hz;
    if (isBehind && (hasEnded || seconds > HURRY * GENERATION_SECONDS)) turnTo(shown + 1);
    else if (hasEnded) seconds = 0;
  });

  async function download(format) {
    const job = await succeeded((await post(`models/${id}/export`, { format })).id, signal);
    el("a", { href: `api/jobs/${job.id}/file`, download: job.outcome.file }).click();
  }

  function toolsOf(model, film) {
    const editing = button("plain", "Use its reward", () => edit(model));
    if (isUnfinished(model)) return button("plain", "Stop", () => post(`jobs/${id}/stop`));
    if (model.state === "failed") return editing;
    const filming = film && isUnfinished(film);
    return [
      button("plain", "Clone", () => clone(model), { title: "Go on training from this model, with any changes" }),
      editing,
      el("a.plain", { href: `#${query(["match", id], ["match", "pretrained"])}` }, "Race"),
      el("a.plain", { href: `#${query(["drive", id])}` }, "Drive against it"),
      filming && el("span.muted", film.place ? `Video: ${place(film).toLowerCase()}` : "Making the video…"),
      !filming && player.element.hidden && button("plain", "Make a video", () => post(`models/${id}/film`)),
      button("plain", "File for the car", () => download("car")),
      button("plain", "Files for a virtual race", () => download("deepracer")),
      button("plain", "Rename", () =>
        askForName("Rename the model", model.label.name, (name) => send("PUT", `models/${id}/name`, { name })),
      ),
      el("a.plain", { href: `#${query(["run", label.id])}` }, "Details"),
      film?.state === "failed" && el("p.message", film.outcome.error),
    ];
  }

  async function follow() {
    const more = JSON.parse(await ask(`api/jobs/${id}/replay?after=${generations.length}`));
    const fresh = more?.generations?.filter(({ steps }) => steps > (generations.at(-1)?.steps ?? 0));
    if (!fresh?.length) return;
    [replay, generations] = [more, [...generations, ...fresh]];
    Object.assign(slider, { max: generations.length - 1, hidden: false });
    if (generations.length === fresh.length) turnTo(isUnfinished(first) ? 0 : generations.length - 1);
    drawCurve();
  }

  // On every answer from the server.
  async function show(model, film) {
    fill(status, model, () => [
      el("h3", model.label.name),
      el("strong", stateOf(model)),
      model.state === "failed" && el("pre.message", model.outcome.error),
    ]);
    const hasNews = news !== (news = `${model.state} ${film?.state}`);
    if (model.state === "running" || (hasNews && model.state === "done")) await follow();
    if (hasNews && model.state === "done")
      player.show(JSON.parse(await ask(`api/entry?${query(["id", label.id])}`))?.clips ?? []);
    fill(tools, [model.state, model.label.name, film, player.element.hidden], () => toolsOf(model, film));
  }

  return { id, element, show };
}

function learningCurve(generations, shown, steps) {
  // On a log scale, since a car learns most in its first steps.
  const growth = (reached) => Math.log(reached / generations[0].steps);
  const x = (generation) => 34 + (360 * growth(generation.steps)) / (growth(Math.max(steps, generations.at(-1).steps)) || 1);
  const y = (percent) => 78 - 0.7 * percent;
  const line = (key) => el(`polyline.${key}`, { points: generations.map((each) => `${x(each)},${y(each[key])}`).join(" ") });
  return el(
    "svg.curve",
    {
      viewBox: "0 0 400 96",
      role: "img",
      "aria-label": "The share of the lap that the cars drive, and the share that finish, over the steps of training",
    },
    [0, 50, 100].flatMap((percent) => [
      el("line", { x1: 34, x2: 394, y1: y(percent), y2: y(percent) }),
      el("text.end", { x: 30, y: y(percent) + 3 }, `${percent} %`),
    ]),
    el("text.progress", { x: 34, y: 92 }, "● share of the lap driven"),
    el("text.finished", { x: 152, y: 92 }, "● cars that finish"),
    el("text.end", { x: 394, y: 92 }, `to ${count(steps)} steps, log scale`),
    line("finished"),
    line("progress"),
    el("circle", { cx: x(generations[shown]), cy: y(generations[shown].progress), r: 3.5 }),
  );
}
