// Chooses the page from the address, and keeps it up to date.

import { comparePage } from "./compare.js";
import { entryPage } from "./entry.js";
import { listPage } from "./list.js";
import { poll } from "./poll.js";

let leaving = new AbortController();

function open() {
  leaving.abort();
  leaving = new AbortController();
  const address = new URLSearchParams(location.hash.slice(1));
  const { signal } = leaving;
  const page = address.has("compare")
    ? comparePage(address.getAll("compare"), signal)
    : address.has("run")
      ? entryPage(address.get("run"), signal)
      : listPage();
  document.querySelector("main").replaceChildren(page.element);
  window.scrollTo(0, 0);
  poll(page, signal);
}

window.addEventListener("hashchange", open);
open();
