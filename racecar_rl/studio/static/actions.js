// The car's actions as a fan: the angle is the steering, and the distance is the speed.

import { el } from "../static/dom.js";
import { menu } from "./api.js";
import { pointEditor } from "./points.js";

const ANGLES = [-30, -15, 0, 15, 30];
const SPREAD = (2.4 * Math.PI) / 180; // on the picture, for each degree of steering
const PRESETS = { Careful: [1, 2], Quick: [1.5, 2.2, 3], Racing: [1.3, 2, 3, 4] };

export const describeAction = ([steering, speed]) =>
  `${steering ? `${Math.abs(steering)}° ${steering > 0 ? "left" : "right"}` : "straight"} at ${speed} m/s`;

export function actionEditor(limits, onchange, onchoose) {
  const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
  const tidy = (steering, speed) => [
    clamp(Math.round(steering), -30, 30) + 0,
    Math.round(10 * clamp(speed, ...limits.speed)) / 10,
  ];
  const place = ([steering, speed]) =>
    [-Math.sin(steering * SPREAD), -Math.cos(steering * SPREAD)].map((part) => part * (speed + 0.6));
  const label = (action, text) => el("text", { x: place(action)[0], y: place(action)[1] + 0.08 }, text);
  const arc = (speed) => el("path", { d: `M${place([30, speed])}A${speed + 0.6} ${speed + 0.6} 0 0 1 ${place([-30, speed])}` });
  const svg = el(
    "svg.fan",
    { viewBox: "-5.3 -5.2 10.6 5.6", role: "group", "aria-label": "Actions. Arrow keys move one, and Delete removes it." },
    [1, 2, 3, 4].flatMap((speed) => [
      arc(speed),
      label([-30 - 15 / (speed + 0.6) ** 1.2, speed], speed === 4 ? "4 m/s" : `${speed}`),
    ]),
    ANGLES.flatMap((angle) => [el("path", { d: `M0 0L${place([angle, 4])}` }), label([angle, 4.35], `${Math.abs(angle)}°`)]),
  );
  const caption = el("span.muted", { role: "status" });
  let actions = [];
  const points = pointEditor(
    svg,
    {
      radius: 0.17,
      fewest: 2,
      most: limits.actions,
      place,
      describe: describeAction,
      valueAt: ({ x, y }) => tidy(Math.atan2(-x, -y) / SPREAD, Math.hypot(x, y) - 0.6),
      nudge: ([steering, speed], right, up) => tidy(steering - right, speed + up / 10),
      insert: (all, action) => [[...all, action], all.length],
      another: (all, k) => tidy(all[k][0], all[k][1] + (all[k][1] > 3.5 ? -0.5 : 0.5)),
    },
    (changed, chosen) => {
      if (changed !== actions) onchange((actions = changed));
      caption.textContent = `${actions.length} actions · this one: ${describeAction(actions[chosen])}`;
      onchoose(actions[chosen]);
    },
  );

  function set(all) {
    points.set((actions = all));
    caption.textContent = `${all.length} actions · drag one, or click to add one`;
  }

  const presets = menu({ "": "Start from…", ...Object.fromEntries(Object.keys(PRESETS).map((name) => [name, name])) }, "", {
    "aria-label": "Sets of actions",
  });
  presets.onchange = () => {
    if (!presets.value) return;
    set(ANGLES.flatMap((angle) => PRESETS[presets.value].map((speed) => [angle, speed])));
    onchange(actions);
    presets.value = "";
  };
  return { element: el("div", svg, el("div.bar", caption, el("div.row", points.buttons))), presets, set };
}
