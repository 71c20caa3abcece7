// The teacher's page: how to join, who has, and what can be done about them.

import { el, fill, stackedTable } from "../static/dom.js";
import { several } from "../static/format.js";
import { askForName, button, dialog, ownCode, place, send } from "./api.js";

export function classPage() {
  const [invitation, tools, students] = [el("div.card.invitation"), el("div.bar"), el("div")];
  const element = el("div", el("h1.unseen", "Class"), invitation, el("section", tools, students));
  const toggle = (key, value, titles) =>
    button("plain", titles[Number(Boolean(value))], () => send("PATCH", "class", { [key]: !value }));

  function show({ url, join_code, is_locked, is_closed, failure, ...news }) {
    fill(invitation, [url, join_code, is_closed, failure], () => [
      el("img", { src: "api/class/qr.svg", alt: "A QR code of the address and the code" }),
      el(
        "div",
        el("span.muted", "Open"),
        el("p.address", url.replace(/^http:\/\/|\/$/g, "")),
        el("span.muted", "and give the code"),
        el("p.code", is_closed ? "Closed" : join_code),
        failure && el("p.message", failure),
      ),
    ]);
    fill(tools, [news.students.length, is_locked, is_closed], () => [
      el("h2", several(news.students.length, "student"), is_locked && " · locked"),
      el(
        "div.row",
        toggle("is_locked", is_locked, ["Lock everyone", "Unlock everyone"]),
        toggle("is_closed", is_closed, ["Close to newcomers", "Open to newcomers"]),
        el("a.plain", { href: "api/class/results.csv", download: "" }, "Export results"),
        el("a.plain", { href: "api/class/work.zip", download: "" }, "Export all work"),
      ),
    ]);
    const head = [el("th", "Student"), el("th.number", "Models"), el("th", "Now"), el("th")];
    fill(students, news.students, (all) => all.length > 0 && el("div.card.runs", stackedTable(head, all.map(row))));
  }

  return { element, source: () => "api/class", show };
}

// A student's own code stays out of sight, since this page is often on the wall.
function row({ id, name, code, models, job, is_locked, ...queued }) {
  const route = `class/students/${id}`;
  const act = (verb, action) => button("jump", verb, action, { "aria-label": `${verb} ${name}` });
  const showCode = () =>
    dialog(name, el("div", el("p", "With this code, they can go on at another computer."), ownCode(code)), "Done", () => {});
  const remove = () =>
    dialog(
      `Remove ${name}?`,
      el("p", "They are signed out, and leave the leaderboards. Their work stays in the export."),
      "Remove",
      () => send("DELETE", route),
    );
  const tools = [
    act("Code", showCode),
    act("Rename", () => askForName("Rename the student", name, (changed) => send("PATCH", route, { name: changed }))),
    act(is_locked ? "Unlock" : "Lock", () => send("PATCH", route, { is_locked: !is_locked })),
    act("Remove", remove),
  ];
  const now = queued.place ? place(queued) : job ? "Training" : is_locked ? "Locked" : "–";
  return el("tr", el("td.name", name), el("td.number", `${models}`), el("td", now), el("td", el("div.row.end", tools)));
}
