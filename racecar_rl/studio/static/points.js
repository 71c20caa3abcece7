// Points on a picture, which are added, moved and removed by pointer or by keyboard.

import { el } from "../static/dom.js";
import { button } from "./api.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

// `model` says where a value is drawn (`place`), which value a place means (`valueAt`), how arrows change one
// (`nudge`), what it is called (`describe`), and how one is added (`insert`, `another`).
export function pointEditor(svg, model, onchange) {
  let [values, chosen, dragged] = [[], -1, -1];
  const layer = el("g");
  svg.append(layer);
  svg.classList.add("points");
  const valueAt = (event) =>
    model.valueAt(new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse()));

  function change(changed, index) {
    set(changed, index);
    layer.children[index]?.focus({ preventScroll: true });
    onchange(values, chosen);
  }

  const move = (index, value) => `${value}` !== `${values[index]}` && change(values.with(index, value), index);
  const add = (value) => values.length < model.most && change(...model.insert(values, value));
  const remove = () =>
    values.length > model.fewest && change(values.toSpliced(chosen, 1), Math.min(Math.max(chosen, 0), values.length - 2));

  function handle(index) {
    function onkeydown(event) {
      if (event.key in ARROWS) move(index, model.nudge(values[index], ...ARROWS[event.key]));
      else if (event.key === "Delete" || event.key === "Backspace") remove();
      else return;
      event.preventDefault();
    }
    const onfocus = () => chosen !== index && change(values, index);
    const point = el("circle", { r: model.radius, tabindex: 0, role: "button", onkeydown });
    point.addEventListener("focus", onfocus);
    return point;
  }

  function set(changed, index = -1) {
    [values, chosen] = [changed, index];
    while (layer.children.length > values.length) layer.lastChild.remove();
    while (layer.children.length < values.length) layer.append(handle(layer.children.length));
    values.forEach((value, k) => {
      const [x, y] = model.place(value);
      const attributes = { cx: x, cy: y, "aria-label": model.describe(value), "aria-pressed": k === chosen };
      for (const [name, text] of Object.entries(attributes)) layer.children[k].setAttribute(name, text);
    });
  }

  svg.onpointerdown = (event) => {
    dragged = [...layer.children].indexOf(event.target);
    if (dragged < 0) return;
    event.preventDefault();
    change(values, dragged);
    event.target.setPointerCapture(event.pointerId);
  };
  svg.onpointermove = (event) => dragged >= 0 && move(dragged, valueAt(event));
  svg.onpointerup = svg.onpointercancel = () => (dragged = -1);
  svg.onclick = (event) => event.target.parentNode !== layer && add(valueAt(event));

  const buttons = [
    button("plain", "Add", () => add(model.another(values, Math.max(chosen, 0)))),
    button("plain", "Remove", remove),
  ];
  return { set, buttons };
}
