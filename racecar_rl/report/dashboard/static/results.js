// The stored results of a folder's races.

import { el, stackedTable } from "./dom.js";
import { when } from "./format.js";

export function results(all) {
  return all.length ? [el("h2", "Races"), ...all.map(result)] : [];
}

function result({ title, time, verdict, columns, rows, laps }, index) {
  return el(
    "details.card.result",
    { open: index === 0 },
    el("summary", title, el("small.muted", `${when(time)} · ${verdict}`)),
    rows.length > 0 && grid({ columns, rows }),
    laps.map(({ name, ...driven }) => el("details.laps", el("summary", `Laps of ${name}`), grid(driven))),
  );
}

// A row is a number, some words and then figures.
function grid({ columns, rows }) {
  const style = (column) => ["position", "name"][column] ?? "number";
  const row = (cells) =>
    cells.map((cell, column) =>
      column === cells.length - 1 && cells.length < columns.length
        ? el("td.words.muted", { colspan: columns.length - column }, cell)
        : el(`td.${style(column)}`, cell),
    );
  const head = columns.map((name, column) => el(`th.${style(column)}`, name));
  return stackedTable(head, rows.map((cells) => el("tr", row(cells))));
}
