// What the learning curves of the report and of the dashboard share: their axes, and saving them.

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// A row of buttons of which one is pressed.
export function choice(options, chosen, onchange) {
  const buttons = options.map((option) => make("button", { onclick: () => (press(option), onchange(option)) }, option));
  const press = (option) => buttons.forEach((button, i) => button.setAttribute("aria-pressed", options[i] === option));
  press(chosen);
  return make("div", { className: "choice" }, ...buttons);
}

// Keeps `axes.along` and `axes.scale` as the user chooses.
export function axisChoices(axes, onchange) {
  const row = (key, options) => choice(options, (axes[key] = options[0]), (option) => ((axes[key] = option), onchange()));
  return make("div", { className: "axes" }, row("along", ["steps", "seconds"]), row("scale", ["linear", "log"]));
}

export function scaled(layout, { along, scale }) {
  return { ...layout, xaxis: { ...layout.xaxis, type: scale }, uirevision: `${along} ${scale}` };
}

export function saveButtons(plot, title) {
  const save = (href, ending) => make("a", { href, download: `${title.toLowerCase().replaceAll(" ", "-")}.${ending}` }).click();
  const svg = async () => {
    const yaxis = { ...plot.layout.yaxis, title: { text: title } };
    const layout = { ...plot.layout, yaxis, showlegend: true, paper_bgcolor: "white", font: { size: 14, color: "black" } };
    save(await Plotly.toImage({ data: plot.data, layout }, { format: "svg", width: 720, height: 420 }), "svg");
  };
  const csv = () => save(`data:text/csv;charset=utf-8,${encodeURIComponent(table(plot))}`, "csv");
  return make("span", { className: "save" }, make("button", { onclick: svg }, "SVG"), make("button", { onclick: csv }, "CSV"));
}

function table({ data, layout }) {
  const text = (name) => `"${name.replace(/^(?=\s*[-+=@])/, "'").replaceAll('"', '""')}"`; // never a formula
  const rows = data
    .filter(({ meta }) => meta)
    .flatMap(({ x, y, meta }) => x.map((at, i) => [text(meta.name), meta.seeds, at, y[i], meta.lowest[i], meta.highest[i]]));
  return `\ufeff${[["name", "seeds", layout.xaxis.title.text, "mean", "lowest", "highest"], ...rows].join("\r\n")}\r\n`;
}
