// Logs and the later parts of diffs, fetched when they are looked at. Both are put in as blocks, which the
// browser lays out only while they are on the screen.

import { ask, markup } from "./server.js";

const BLOCK_LINES = 200;
const BLOCK_CHARS = 20_000;
const BLOCK = new RegExp(`(?:[^\\n]{0,${BLOCK_CHARS}}\\n){1,${BLOCK_LINES}}|[^\\n]{1,${BLOCK_CHARS}}`, "gu");
// eslint-disable-next-line no-control-regex -- a terminal's colours and movements
const ESCAPES = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))/g;

/** @type {WeakMap<Element, {offset: number, decoder: TextDecoder, rest: string, busy: boolean, whole: boolean}>} */
const logs = new WeakMap();

/** @param {HTMLElement} view */
async function readLog(view) {
  const log = logs.get(view) ?? { offset: 0, decoder: new TextDecoder(), rest: "", busy: false, whole: false };
  logs.set(view, log);
  if (log.busy || log.whole) return;
  log.busy = true;
  const isLast = !view.hasAttribute("data-growing");
  try {
    const bytes = await (await ask(`${view.dataset.log}?offset=${log.offset}`)).arrayBuffer();
    log.offset += bytes.byteLength;
    log.whole = isLast;
    if (bytes.byteLength) append(view, log, log.decoder.decode(bytes, { stream: true }));
    view.toggleAttribute("data-read", isLast);
  } finally {
    log.busy = false;
  }
}

/**
 * The last block may end within a line or an escape, so it is made again with what follows.
 * @param {HTMLElement} view
 * @param {{rest: string}} log
 * @param {string} text
 */
function append(view, log, text) {
  const follows = view.scrollHeight - view.scrollTop - view.clientHeight < 40;
  const blocks = (log.rest + text).match(BLOCK) ?? [];
  log.rest = blocks.at(-1) ?? "";
  view.lastChild?.remove();
  for (const block of blocks) {
    view.appendChild(document.createElement("div")).textContent = block.replace(ESCAPES, "");
  }
  if (follows) view.scrollTop = view.scrollHeight;
}

/** @param {HTMLAnchorElement} link */
async function readMore(link) {
  if (link.ariaBusy) return;
  link.ariaBusy = "true";
  try {
    const rows = [...((await markup(await ask(`${link.href}&rows=true`))).getElementById("diff")?.children ?? [])];
    const hadFocus = document.activeElement === link;
    link.replaceWith(...rows);
    const last = rows.at(-1);
    if (hadFocus && last instanceof HTMLElement) last.focus({ preventScroll: true });
    load();
  } finally {
    link.ariaBusy = null;
  }
}

// A lost connection is told by the banner, and what failed is fetched again after the next refresh.
const ignore = () => {};

const nearing = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (!isIntersecting) continue;
    nearing.unobserve(target);
    readMore(/** @type {HTMLAnchorElement} */ (target)).catch(ignore);
  }
}, { rootMargin: "600px" });

/** Fetches whatever the page now needs. */
export function load() {
  for (const view of document.querySelectorAll("details[open] > [data-log]")) {
    readLog(/** @type {HTMLElement} */ (view)).catch(ignore);
  }
  for (const link of document.querySelectorAll("a[data-more]")) nearing.observe(link);
}

document.addEventListener("toggle", load, true);
document.addEventListener("click", (event) => {
  if (!(event.target instanceof HTMLAnchorElement) || !event.target.hasAttribute("data-more")) return;
  event.preventDefault();
  readMore(event.target).catch(ignore);
});
