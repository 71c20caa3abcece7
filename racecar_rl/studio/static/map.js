// A track from above, with whatever is painted on it. Drawing is in metres, with y upwards.

import { el } from "../static/dom.js";

export const COLOURS = [
  "#ff5a5f",
  "#4da3ff",
  "#ffc23d",
  "#3ddc97",
  "#c78bff",
  "#ff9448",
  "#4fe0e8",
  "#ff8ad1",
  "#c9e265",
  "#ffffff",
];
const [GRASS, ROAD] = ["#1d4a38", "#343a46"];
const CAR = [0.324, 0.196];
const MARGIN = 0.55;
const FRAME_MS = 1000 / 32; // the browser may share its cores with the trainers

export const colourOf = (index) => COLOURS[index % COLOURS.length];

export function trackMap(label) {
  const canvas = el("canvas.map", { role: "img", "aria-label": label });
  const pen = canvas.getContext("2d");
  let [track, scale, origin, paintLast, tags] = [null, 1, [0, 0], () => {}, []];
  const pixel = () => devicePixelRatio / scale;
  new ResizeObserver(() => draw(track, paintLast)).observe(canvas);

  function fit() {
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const [x0, y0, x1, y1] = (track.bounds ??= bounds([...track.inner, ...track.outer], MARGIN));
    scale = Math.min(width / (x1 - x0), height / (y1 - y0));
    origin = [(width - scale * (x0 + x1)) / 2, (height + scale * (y0 + y1)) / 2];
  }

  function trace(points) {
    points.forEach(([x, y], index) => (index ? pen.lineTo(x, y) : pen.moveTo(x, y)));
  }

  function stroke(lines, colour, width, dashes = []) {
    Object.assign(pen, { strokeStyle: colour, lineWidth: Math.max(width, pixel()), lineJoin: "round" });
    pen.setLineDash(dashes);
    pen.beginPath();
    lines.forEach(trace);
    pen.stroke();
    pen.setLineDash([]);
  }

  function polygon(points, colour) {
    pen.fillStyle = colour;
    pen.beginPath();
    trace(points);
    pen.fill();
  }

  function markings() {
    stroke([track.inner, track.outer], "#ffffff", 0.04);
    stroke([[track.inner[0], track.outer[0]]], "#ffffff", 0.1, [0.07, 0.07]);
  }

  // `paint` draws on top, and again whenever the canvas changes size.
  function draw(shape, paint = () => {}) {
    [track, paintLast, tags] = [shape, paint, []];
    if (!track || !canvas.clientWidth) return;
    fit();
    pen.resetTransform();
    pen.fillStyle = GRASS;
    pen.fillRect(0, 0, canvas.width, canvas.height);
    pen.setTransform(scale, 0, 0, -scale, ...origin);
    polygon([...track.inner, ...track.outer.toReversed()], ROAD);
    stroke([track.centre], "#e8b341", 0.025, [0.12, 0.12]);
    markings();
    paint();
  }

  // On a large track, a car is drawn larger than life.
  function body([x, y, yaw], colour, size = null) {
    const [length, width] = size ?? CAR.map((side) => side * Math.max(1, (14 * pixel()) / CAR[0]));
    pen.save();
    pen.translate(x, y);
    pen.rotate(yaw);
    Object.assign(pen, { fillStyle: colour, strokeStyle: "#10141b", lineWidth: pixel() });
    pen.beginPath();
    pen.roundRect(-length / 2, -width / 2, length, width, width / 4);
    pen.fill();
    pen.stroke();
    pen.fillStyle = "#10141b";
    if (!size) pen.fillRect(0.08 * length, -0.36 * width, 0.16 * length, 0.72 * width);
    pen.restore();
  }

  // A name that would cover an earlier one is left out.
  function tag([x, y], text, colour) {
    const size = Math.max(12 * devicePixelRatio, canvas.width / 75);
    pen.save();
    pen.resetTransform();
    Object.assign(pen, {
      font: `600 ${size}px system-ui, sans-serif`,
      textAlign: "center",
      fillStyle: colour,
      strokeStyle: "#10141b",
      lineWidth: size / 4,
      lineJoin: "round",
    });
    const place = [origin[0] + scale * x, origin[1] - scale * (y + 0.16) - size / 2];
    const half = pen.measureText(text).width / 2;
    if (!tags.some(([column, row, other]) => Math.abs(column - place[0]) < half + other && Math.abs(row - place[1]) < size)) {
      tags.push([...place, half]);
      pen.strokeText(text, ...place);
      pen.fillText(text, ...place);
    }
    pen.restore();
  }

  function objects(all, moment) {
    for (const each of all) body(poseAt(each, moment), each.x.length > 1 ? "#9aa4b5" : "#c89b62", each.size);
  }

  function metresAt({ offsetX, offsetY }) {
    return [(offsetX * devicePixelRatio - origin[0]) / scale, (origin[1] - offsetY * devicePixelRatio) / scale];
  }

  return { canvas, draw, stroke, polygon, markings, body, tag, objects, metresAt };
}

export function bounds(points, margin) {
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
  return [Math.min(...xs) - margin, Math.min(...ys) - margin, Math.max(...xs) + margin, Math.max(...ys) + margin];
}

// Between two steps of a path. One that jumps has been put somewhere else.
export function poseAt(path, moment) {
  const [before, after] = [Math.floor, Math.ceil].map((round) => Math.min(round(moment), path.x.length - 1));
  const hasJumped = Math.hypot(path.x[after] - path.x[before], path.y[after] - path.y[before]) > 70;
  const share = hasJumped ? 0 : moment % 1;
  return [path.x, path.y, path.yaw].map((values) => (values[before] + share * (values[after] - values[before])) / 100);
}

// Calls `frame` with the seconds since its last call, while the page can be seen.
export function animate(signal, frame) {
  let last = performance.now();
  function step(now) {
    if (signal.aborted) return;
    if (now - last >= FRAME_MS) {
      frame(Math.min(now - last, 250) / 1000);
      last = now;
    }
    requestAnimationFrame(step);
  }
  requestAnimationFrame(step);
}
