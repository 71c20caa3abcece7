// A grid of learning curves that follows its data.

import { axisChoices, saveButtons, scaled } from "../curve_tools.js";
import { el } from "./dom.js";

let loaded;

// Plotly is several megabytes, so the list of runs does not wait for it.
function plotly() {
  loaded ??= new Promise((onload) => document.head.append(el("script", { src: "plotly.min.js", onload })));
  return loaded;
}

export function charts(signal) {
  const plots = new Map();
  const grid = el("div.charts");
  const note = el("p.card.muted", { hidden: "" }, "Nothing is logged yet.");
  const self = { show };
  let shown = [];
  const axis = axisChoices(self, () => {
    show(shown);
    grid.dispatchEvent(new Event("refresh", { bubbles: true }));
  });
  self.element = el("section", el("div.bar", el("h2", "Learning"), axis), note, grid);
  signal.addEventListener("abort", () => plots.forEach((plot) => Plotly.purge(plot)));

  async function show(figures) {
    shown = figures;
    await plotly();
    if (signal.aborted) return;
    note.hidden = figures.length > 0;
    if (figures.map(({ key }) => key).join() !== [...plots.keys()].join()) {
      plots.forEach((plot) => Plotly.purge(plot));
      plots.clear();
      for (const { key } of figures) plots.set(key, el("div.chart", { "data-measure": key }));
      grid.replaceChildren(...figures.map(({ key, title }) => el("div.card", saveButtons(plots.get(key), title), el("h3", title), plots.get(key))));
    }
    // The page lists the runs itself. A zoom lasts until the axis changes, and a finger scrolls the page.
    const dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom";
    for (const { key, data, layout, config } of figures) {
      Plotly.react(plots.get(key), data, { ...scaled(layout, self), showlegend: false, dragmode }, config);
    }
  }

  return self;
}
