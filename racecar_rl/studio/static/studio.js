// Signs in, fills the header, and chooses among the studio's pages.

import { el } from "../static/dom.js";
import { button, dialog, field, get, keys, ownCode, post, send } from "./api.js";
import { classPage } from "./class.js";
import { drivePage } from "./drive.js";
import { matchPage } from "./match.js";
import { projectorPage } from "./projector.js";
import { racePage, racesPage } from "./races.js";
import { workshopPage } from "./workshop.js";

const given = new URLSearchParams(location.hash.slice(1));
if (given.has("key")) keys.set(given.get("key"));
if (given.has("key") || given.has("code")) history.replaceState(null, "", location.pathname); // keeps them off the screen

const me = keys.get() && (await post("session").catch((error) => (error.status === 401 ? null : Promise.reject(error))));
const nav = document.querySelector("nav");
if (me) {
  if (given.has("key") && me.is_class && me.is_teacher) history.replaceState(null, "", "#class");
  const pages = [
    ["", "Workshop"],
    me.is_class && ["races", "Races"],
    ["runs", "Runs"],
    me.is_class && me.is_teacher && ["class", "Class"],
  ];
  nav.append(...pages.filter(Boolean).map(([hash, title]) => el("a", { href: `#${hash}` }, title)));
  if (!me.is_teacher) nav.append(button("me", me.name, account));
  window.addEventListener("signedout", () => location.reload(), { once: true });
}

export function pageAt(address, signal) {
  if (address.has("key") || address.has("code")) {
    location.reload();
    return { element: el("div") };
  }
  if (!me) return joinPage();
  const has = (...names) => names.some((name) => address.has(name));
  const section = has("runs", "run", "compare")
    ? "#runs"
    : has("races", "race", "projector")
      ? "#races"
      : has("class")
        ? "#class"
        : "#";
  for (const link of nav.querySelectorAll("a")) link.ariaCurrent = link.getAttribute("href") === section ? "page" : null;
  document.body.classList.toggle("projecting", has("projector"));
  document.title = "racecar studio";
  if (section === "#runs") return null; // the dashboard's
  if (has("class")) return classPage();
  if (has("races")) return racesPage(me);
  if (has("race")) return racePage(address.get("race"), me);
  if (has("projector")) return projectorPage(address.get("projector"), signal);
  if (has("match")) return matchPage(address.getAll("match"), address.has("contact"), signal);
  if (has("drive")) return drivePage(address.get("drive"), signal);
  return workshopPage(address, me, signal);
}

function account() {
  const text = el(
    "div",
    el("p", "To go on at another computer, give your own code in place of the class's. Keep it to yourself."),
    ownCode(me.code),
  );
  dialog(me.name, text, "Sign out", async () => {
    await send("DELETE", "session");
    keys.set(null);
    location.replace(location.pathname);
  });
}

function joinPage() {
  const code = el("input.code", {
    value: given.get("code") ?? "",
    required: "",
    autocomplete: "off",
    autocapitalize: "characters",
    spellcheck: "false",
  });
  const name = el("input", { maxlength: 30, autocomplete: "off" });
  const problem = el("p.message", { role: "alert", hidden: "" });
  async function onsubmit(event) {
    event.preventDefault();
    try {
      keys.set((await post("join", { code: code.value, name: name.value })).key);
      location.reload();
    } catch (error) {
      Object.assign(problem, { textContent: error.message, hidden: false });
    }
  }
  const element = el("div.card.join", el("img", { src: "static/icon.svg", alt: "", width: 56, height: 56 }));
  get("join").then(({ is_class }) => {
    if (!is_class)
      return element.append(
        el("h1", "The studio is locked"),
        el("p", "Open the link that racecar studio printed in its terminal."),
      );
    const hint = el("p.muted", "Been here before? Give your own code instead, and no name.");
    element.append(
      el("h1", "Join the class"),
      el("form", { onsubmit }, field("Code", code), field("Your name", name), problem, el("button.primary", "Join"), hint),
    );
    (code.value ? name : code).focus();
  });
  return { element };
}
