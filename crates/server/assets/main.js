// Every page works without this. It keeps one live, and spares its visitor the reloads.

import { offerComments } from "./comments.js";
import { keepDrafts } from "./drafts.js";
import { offerTemplates } from "./editor.js";
import { notify, notifyOfLast } from "./forms.js";
import { load } from "./lazy.js";
import { follow, refresh } from "./live.js";
import { guardClicks } from "./pointer.js";
import { whenSignedOut } from "./visit.js";

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  document.cookie = `callboard_theme=${dataset.theme}; path=/; max-age=31536000; samesite=lax`;
}

/** @param {Element} code */
async function copy(code) {
  getSelection()?.selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent ?? "");
    notify("Copied.");
  } catch {
    // Browsers keep the clipboard from a page that is not on TLS or loopback.
    notify("It is selected, for you to copy.");
  }
}

function focusReplyBox() {
  if (location.hash === "#reply-box") /** @type {HTMLElement | null} */ (document.querySelector("#reply-box textarea"))?.focus();
}

document.addEventListener("click", ({ target }) => {
  const button = target instanceof Element ? target.closest("button") : null;
  if (button?.hasAttribute("data-theme-switch")) switchTheme();
  if (button?.hasAttribute("data-copy") && button.previousElementSibling) copy(button.previousElementSibling);
});

whenSignedOut(() => refresh().catch(() => {}));
guardClicks(notify);
keepDrafts();

if (document.body.dataset.wait) {
  const positions = document.querySelector("#editor select[name=position]");
  if (positions instanceof HTMLSelectElement) offerTemplates(positions);
  if (document.getElementById("comments")) offerComments();
  addEventListener("hashchange", focusReplyBox);
  focusReplyBox();
  notifyOfLast();
  load();
  follow();
}
