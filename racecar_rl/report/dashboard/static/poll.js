// Asks the server for news, and only while the page can be seen.

const PERIOD_MS = 2000;
const PATIENCE_MS = 60000;

export const query = (...pairs) => new URLSearchParams(pairs).toString();

// Resolves once the time has passed and the page is visible, or early on a "refresh" event at `target`.
export async function pause(ms, target = new EventTarget()) {
  const done = new AbortController();
  await new Promise((resolve) => {
    setTimeout(resolve, ms);
    target.addEventListener("refresh", resolve, { signal: done.signal });
  });
  done.abort();
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

// The answer's text, or null if there is none.
export async function ask(address) {
  const text = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS) })
    .then((response) => {
      if (response.status === 401) window.dispatchEvent(new Event("signedout"));
      return response.ok ? response.text() : null;
    })
    .catch(() => null);
  document.querySelector("#connection").hidden = text !== null;
  return text;
}

// A page has an `element`. It may have a `source()` of data, and a `show(data)` that is called when the data changes.
export async function poll(page, signal) {
  let shown = null;
  while (page.source && !signal.aborted) {
    const source = page.source();
    const text = await ask(source);
    if (text !== null && text !== shown && !signal.aborted) {
      shown = text;
      await page.show(JSON.parse(text));
    }
    if (source === page.source()) await pause(page.period ?? PERIOD_MS, page.element);
  }
}
