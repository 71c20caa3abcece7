// Chooses the page from the address, and keeps it up to date.

import { comparePage } from "./compare.js";
import { entryPage } from "./entry.js";
import { listPage } from "./list.js";
import { poll } from "./poll.js";

const studio = document.querySelector("nav") && (await import("../studio/studio.js"));
let leaving = new AbortController();

function open() {
  leaving.abort();
  leaving = new AbortController();
  const address = new URLSearchParams(location.hash.slice(1));
  const { signal } = leaving;
  const page = studio?.pageAt(address, signal) ?? dashboardPage(address, signal);
  document.querySelector("main").replaceChildren(page.element);
  window.scrollTo(0, 0);
  poll(page, signal);
}

function dashboardPage(address, signal) {
  if (address.has("compare")) return comparePage(address.getAll("compare"), signal);
  return address.has("run") ? entryPage(address.get("run"), signal) : listPage();
}

window.addEventListener("hashchange", open);
open();
