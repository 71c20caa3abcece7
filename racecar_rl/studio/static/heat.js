// What the reward pays on the track, before any training.

import { el, fill } from "../static/dom.js";
import { describeAction } from "./actions.js";
import { trackMap } from "./map.js";

const RAMP = [
  [48, 18, 89],
  [59, 82, 160],
  [33, 145, 150],
  [94, 201, 98],
  [253, 231, 37],
];
const figure = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 }).format;

export function heatMap() {
  const map = trackMap("The track, coloured by the reward at each place");
  const [legend, which, reading] = [el("div.legend"), el("span"), el("span.muted")];
  const element = el("div", map.canvas, el("div.under", el("div.bar", which, legend), reading));
  let [track, heat, actions, chosen, cells] = [null, null, [], null, []];

  function draw() {
    const index = actions.findIndex((action) => `${action}` === `${chosen}`);
    const layers = heat ? (index < 0 ? heat.values : [heat.values[index]]) : [];
    cells = (layers[0] ?? []).flatMap((lanes, s) =>
      lanes.map((_, l) => ({
        value: Math.max(...layers.map((layer) => layer[s][l])),
        isOnRoad: l > 0 && l < lanes.length - 1,
        corners: [heat.corners[s][l], heat.corners[s + 1][l], heat.corners[s + 1][l + 1], heat.corners[s][l + 1]],
      })),
    );
    // One scale for all actions. A large penalty for leaving the road must not flatten the rest.
    const paid = heat?.values.flatMap((layer) => layer.flatMap((lanes) => lanes.slice(1, -1))).sort((a, b) => a - b) ?? [];
    const high = Math.max(paid.at(-1), ...cells.map(({ value }) => value));
    const [typical, least] = [paid[Math.floor(paid.length / 20)], Math.min(...cells.map(({ value }) => value))];
    const low = typical < high ? typical : least;
    map.draw(track, () => {
      for (const { corners, value } of cells) {
        const colour = colourAt(high > low ? (value - low) / (high - low) : 0.5);
        map.polygon(corners, colour);
        map.stroke([[...corners, corners[0]]], colour, 0); // closes the seams
      }
      map.markings();
      map.objects(heat?.objects ?? [], 0);
    });
    const all = el("button.jump", { onclick: () => choose(null) }, "Show the best");
    fill(
      which,
      [Boolean(heat), index],
      () => heat && (index < 0 ? "The reward for the best action" : [`The reward for ${describeAction(chosen)} `, all]),
    );
    fill(
      legend,
      [Boolean(heat), low, high, least],
      () => heat && [`${least < low ? "≤ " : ""}${figure(low)}`, el("i"), figure(high)],
    );
    reading.textContent = heat ? "For a car that points down the road. Choose an action to see its own reward." : "";
  }

  map.canvas.onpointermove = map.canvas.onpointerdown = (event) => {
    const [x, y] = map.metresAt(event);
    const distance = ({ corners: [a, , c] }) => Math.hypot((a[0] + c[0]) / 2 - x, (a[1] + c[1]) / 2 - y);
    const nearest = cells.reduce((best, cell) => (!best || distance(cell) < distance(best) ? cell : best), null);
    if (nearest && distance(nearest) < 0.5)
      reading.textContent = `At x = ${x.toFixed(1)}, y = ${y.toFixed(1)} it pays ${figure(nearest.value)}.`;
  };

  function choose(action) {
    chosen = action;
    draw();
  }

  function show(replay, tried = []) {
    [track, heat, actions] = [replay.track, replay.heat, [...new Map(tried.map((action) => [`${action}`, action])).values()]];
    draw();
  }

  return { element, show, choose };
}

function colourAt(share) {
  const place = Math.min(Math.max(share, 0), 0.999) * (RAMP.length - 1);
  const [from, to] = RAMP.slice(Math.floor(place));
  return `rgb(${from.map((level, k) => Math.round(level + (place % 1) * (to[k] - level)))})`;
}
