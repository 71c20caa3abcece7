// Speaks to the studio's routes, and shows what they refuse.

import { el } from "../static/dom.js";
import { pause } from "../static/poll.js";

const KEY = "racecar-key";
const SLOWEST_POLL_MS = 3000;

export const keys = {
  get: () => localStorage.getItem(KEY),
  set: (key) => (key ? localStorage.setItem(KEY, key) : localStorage.removeItem(KEY)),
};

// Someone has signed in or out in another tab. This one must not save its page's work under their key.
window.addEventListener("storage", ({ key }) => key === KEY && location.reload());

// Resolves to the answer. A refusal is thrown, with its `status`, which is 0 if the server did not answer.
export async function send(method, route, body) {
  const headers = keys.get() ? { Authorization: `Bearer ${keys.get()}` } : {};
  // With the page's own policy, Firefox would hide the origin, and the server would refuse.
  const options = { method, headers, body: body && JSON.stringify(body), referrerPolicy: "same-origin" };
  const response = await fetch(`api/${route}`, options).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (response?.ok && answer) return answer;
  const message =
    answer?.error ?? (response?.status === 413 ? "That is too large." : "The studio does not answer. Is it still running?");
  throw Object.assign(new Error(message), { status: answer || response?.status === 413 ? response.status : 0 });
}

export const get = (route) => send("GET", route);
export const post = (route, body) => send("POST", route, body);

// Resolves once the job has ended, however often the server goes away meanwhile.
export async function finished(id, signal) {
  for (let asked = 0; ; asked++) {
    await pause(Math.min(100 * 1.4 ** asked, SLOWEST_POLL_MS));
    signal.throwIfAborted();
    const job = await get(`jobs/${id}`).catch((error) => (error.status ? Promise.reject(error) : null));
    if (job && !isUnfinished(job)) return job;
  }
}

export async function succeeded(...waiting) {
  const job = await finished(...waiting);
  if (job.state !== "done") throw new Error(job.outcome?.error ?? "It was stopped.");
  return job;
}

export const isUnfinished = ({ state }) => state === "waiting" || state === "running";
export const place = (job) => (job.place === 1 ? "Next in the queue" : `Number ${job.place} in the queue`);

// Runs an action, tells the user if it fails, and then has the page ask for news.
export async function attempt(action) {
  try {
    return await action();
  } catch (error) {
    if (error.name !== "AbortError") tell(error.message);
  } finally {
    document.querySelector("main > *")?.dispatchEvent(new Event("refresh"));
  }
}

export function tell(text) {
  document.querySelector(".toast")?.remove();
  const toast = el("div.toast", { role: "alert", onclick: () => toast.remove() }, text);
  (document.querySelector("dialog[open]") ?? document.body).append(toast);
  setTimeout(() => toast.remove(), 8000);
}

// A button that ignores presses until its action is over. It is never disabled, which would lose the focus.
export function button(selector, text, action, attributes = {}) {
  async function onclick() {
    if (element.ariaBusy === "true") return;
    element.ariaBusy = "true";
    await attempt(action);
    element.ariaBusy = "false";
  }
  const element = el(`button.${selector}`, { type: "button", onclick, ...attributes }, text);
  return element;
}

export const ownCode = (code) => el("p.code", code.replace(/(...)(?=.)/g, "$1-"));

export const field = (title, input) => el("label.entry", el("span", title), input);

export function menu(options, chosen, attributes = {}) {
  const items = Object.entries(options).map(([value, text]) => el("option", { value, selected: value === `${chosen}` }, text));
  return el("select", attributes, items);
}

// It stays open if the action fails.
export function dialog(title, content, verb, action) {
  async function onsubmit(event) {
    event.preventDefault();
    await attempt(async () => (await action(), box.close()));
  }
  const buttons = el(
    "div.row.end",
    button("plain", "Cancel", () => box.close()),
    el("button.primary", verb),
  );
  const box = el(
    "dialog.card",
    { "aria-label": title, onclose: () => box.remove() },
    el("form", { onsubmit }, el("h2", title), content, buttons),
  );
  document.body.append(box);
  box.showModal();
}

export function askForName(title, name, action) {
  const input = el("input", { value: name, maxlength: 30, required: "" });
  dialog(title, field("Name", input), "Rename", () => action(input.value));
  input.select();
}
