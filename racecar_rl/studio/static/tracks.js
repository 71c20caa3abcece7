// Choosing a track from pictures, and drawing one.

import { el } from "../static/dom.js";
import { button, dialog, field, get, post } from "./api.js";
import { bounds } from "./map.js";
import { pointEditor } from "./points.js";

const FIELD = [14, 9]; // metres
const FIRST_POINTS = [
  [3, 2],
  [7, 1.6],
  [11, 2],
  [12, 5],
  [10, 7.4],
  [7, 5.6],
  [4, 7.4],
  [2, 5],
];
const POINTS_PER_METRE = 5;

export const RACE_TYPES = { TIME_TRIAL: "Time trial", OBJECT_AVOIDANCE: "Among boxes", HEAD_TO_BOT: "Among bots" };
export const trackName = (name) => name.replaceAll("_", " ");

const pathOf = (points) => `M${points.map(([x, y]) => `${x} ${-y}`).join("L")}`;

export function trackPicker(tracks, chosen, onchange) {
  const element = el("div.tracks", { role: "radiogroup", "aria-label": "Track" });
  const group = `track-${Math.random()}`;

  function picture([name, { centre, width, length }]) {
    const [x0, y0, x1, y1] = bounds(centre, width);
    const svg = el(
      "svg",
      { viewBox: `${x0} ${-y1} ${x1 - x0} ${y1 - y0}` },
      el("path", { d: pathOf(centre), "stroke-width": width }),
    );
    const input = el("input", {
      type: "radio",
      name: group,
      value: name,
      checked: name === chosen,
      onchange: () => onchange((chosen = name)),
    });
    return el("label", { title: name }, input, svg, el("span", trackName(name)), el("small.muted", `${length.toFixed(0)} m`));
  }

  function set(name) {
    chosen = name;
    element.replaceChildren(...Object.entries(tracks).map(picture));
    requestAnimationFrame(
      () => (element.scrollLeft = (element.querySelector(":checked")?.parentNode.offsetLeft ?? 0) - element.clientWidth / 2),
    );
  }

  async function keep(drawing) {
    const { name } = await post("tracks", drawing);
    tracks[name] = await get(`track?name=${name}`);
    set(name);
    onchange(name);
  }

  set(chosen);
  return { element, set, drawButton: button("plain", "Draw a track", () => draw(keep)) };
}

function draw(keep) {
  const [verge, road, start] = [el("path.verge"), el("path.road"), el("text", "start")];
  const grid = [...Array(FIELD[0]).keys()].map((k) => `M${k} 0V${-FIELD[1]}M0 ${-k}H${FIELD[0]}`).join("");
  const label = "The track's points. Arrow keys move one, and Delete removes it.";
  const svg = el(
    "svg.drawing",
    { viewBox: `0 ${-FIELD[1]} ${FIELD.join(" ")}`, role: "group", "aria-label": label },
    el("path.metres", { d: grid }),
    verge,
    road,
    start,
  );
  const width = el("input", { type: "range", min: 0.6, max: 1.3, step: 0.05, value: 0.9, oninput: () => show(points) });
  const tidy = (...point) => point.map((value, axis) => Math.round(10 * Math.min(Math.max(value, 0.8), FIELD[axis] - 0.8)) / 10);
  const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
  let points = FIRST_POINTS;

  function show(changed) {
    points = changed;
    for (const [path, extra] of [
      [verge, 0.1],
      [road, 0],
    ]) {
      path.setAttribute("d", `${pathOf(spline(points))}Z`);
      path.setAttribute("stroke-width", width.valueAsNumber + extra);
    }
    start.setAttribute("x", points[0][0]);
    start.setAttribute("y", 0.95 - points[0][1]);
  }

  // A new point goes where it lengthens the lap least.
  function insert(all, point) {
    const detours = all.map(
      (each, k) => distance(each, point) + distance(point, all[(k + 1) % all.length]) - distance(each, all[(k + 1) % all.length]),
    );
    const index = detours.indexOf(Math.min(...detours)) + 1;
    return [all.toSpliced(index, 0, point), index];
  }

  const editor = pointEditor(
    svg,
    {
      radius: 0.24,
      fewest: 3,
      most: 30,
      insert,
      place: ([x, y]) => [x, -y],
      valueAt: ({ x, y }) => tidy(x, -y),
      nudge: ([x, y], right, up) => tidy(x + right / 5, y + up / 5),
      describe: ([x, y]) => `${x} m east, ${y} m north`,
      another: (all, k) => tidy(...all[k].map((value, axis) => (value + all[(k + 1) % all.length][axis]) / 2)),
    },
    show,
  );
  editor.set(points);
  show(points);
  const help = el("p.muted", "Drag the points, or click to add one. A square is one metre.");
  const content = el("div.wide", help, svg, el("div.bar", field("Width of the road", width), el("div.row", editor.buttons)));
  dialog("Draw a track", content, "Use this track", () => keep({ points: spline(points), width: width.valueAsNumber }));
}

// A closed Catmull-Rom curve through the points.
function spline(points) {
  const at = (k) => points.at(k % points.length);
  return points.flatMap((_, k) => {
    const [a, b, c, d] = [at(k - 1), at(k), at(k + 1), at(k + 2)];
    const count = Math.min(Math.ceil(POINTS_PER_METRE * Math.hypot(c[0] - b[0], c[1] - b[1])), 32);
    return [...Array(count).keys()].map((step) =>
      [0, 1].map((i) => {
        const t = step / count;
        const value =
          b[i] + (t * (c[i] - a[i] + t * (2 * a[i] - 5 * b[i] + 4 * c[i] - d[i] + t * (3 * (b[i] - c[i]) + d[i] - a[i])))) / 2;
        return Math.max(Number(value.toFixed(3)), 0);
      }),
    );
  });
}
