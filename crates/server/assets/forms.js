// Sending forms without leaving the page, so that nothing typed is lost to an error.

import { upload } from "./files.js";
import { refresh } from "./live.js";
import { Refusal, ask, markup, sentence } from "./server.js";

const NOTICE = "callboard-notice";

let fading = 0;

/** @param {string} text */
export function notify(text) {
  const notice = document.getElementById("notice");
  notice?.replaceChildren(...(text ? sentence(text) : []));
  clearTimeout(fading);
  fading = setTimeout(() => notice?.replaceChildren(), 3000 + 60 * text.length);
}

/** What was said of the last action must not stand beside what is said of the next. */
function clearMessages() {
  notify("");
  document.getElementById("complaint")?.remove();
}

/** Shows what the form that led to this page had to say. */
export function notifyOfLast() {
  notify(sessionStorage.getItem(NOTICE) ?? "");
  sessionStorage.removeItem(NOTICE);
}

/**
 * It is outside the form, where a refresh of the page cannot remove it, and stays until it is dismissed or they type.
 * @param {unknown} error
 */
function complain(error) {
  const lines = error instanceof Refusal ? [error.message, error.place && `\`${error.place}\``, error.hint] : ["The server could not be reached.", "What you typed is still here."];
  const alert = Object.assign(document.createElement("div"), { id: "complaint", role: "alert" });
  for (const line of lines.filter(Boolean)) alert.appendChild(document.createElement("p")).append(...sentence(line));
  alert.appendChild(Object.assign(document.createElement("button"), { className: "small", textContent: "Dismiss" })).onclick = () => alert.remove();
  clearMessages();
  document.getElementById("messages")?.append(alert);
}

/** @type {WeakSet<HTMLFormElement>} */
const sending = new WeakSet();

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function send(form, button) {
  const question = button?.dataset.confirm;
  if (sending.has(form) || (question && !confirm(question))) return;
  sending.add(form);
  form.ariaBusy = "true";
  clearMessages();
  try {
    const fields = new FormData(form, button);
    await upload(form, fields);
    const reply = await ask(form.getAttribute("action") ?? "", { form: fields });
    /** @type {{go?: string, at?: string, notice: string}} */
    const { go, at, notice } = await reply.json();
    if (go) {
      sessionStorage.setItem(NOTICE, notice);
      form.reset();
      location.assign(go);
      return;
    }
    if (at) history.replaceState(history.state, "", at);
    notify(notice);
    form.reset();
    if (form.parentElement instanceof HTMLDetailsElement) form.parentElement.open = false;
    // It is done, whether or not the page can be read again.
    await refresh().catch(() => {});
  } catch (error) {
    complain(error);
    const isConflict = error instanceof Refusal && error.status === 409;
    if (isConflict) form.querySelector("[data-after-conflict]")?.removeAttribute("hidden");
    // The visitor has now been told what has changed, so a form that was held to its version moves on with the page.
    if (isConflict && form.elements.namedItem("seen")) {
      form.closest("[data-keep-if-edited]")?.setAttribute("data-told", "");
      await refresh().catch(() => {});
    }
  } finally {
    sending.delete(form);
    form.ariaBusy = null;
  }
}

/** @param {HTMLFormElement} form */
async function filter(form) {
  const given = [...new FormData(form)].filter(([, value]) => value).map(([name, value]) => [name, String(value)]);
  history.replaceState(history.state, "", given.length ? `?${new URLSearchParams(given)}` : location.pathname);
  await refresh();
}

let asking = new AbortController();

/** @param {HTMLFormElement} form */
async function forecast(form) {
  asking.abort();
  asking = new AbortController();
  const told = await markup(await ask("/forecast", { form: new FormData(form), signal: asking.signal }));
  document.getElementById("forecast")?.replaceChildren(...told.body.childNodes);
}

let typing = 0;

/** @param {Event} event */
function followTyping({ target }) {
  const form = target instanceof Element ? target.closest("form") : null;
  const update = form?.hasAttribute("data-filter") ? filter : form?.matches(".compose") ? forecast : null;
  if (!form || !update) return;
  clearTimeout(typing);
  // A lost connection is told by the banner.
  typing = setTimeout(() => update(form).catch(() => {}), 200);
}

document.addEventListener("input", followTyping);
document.addEventListener("input", () => document.getElementById("complaint")?.remove());
// Workers may have come or gone since the last word was typed.
document.querySelector(".compose textarea")?.addEventListener("focus", followTyping);

document.addEventListener("submit", (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (form.hasAttribute("data-plain")) return;
  event.preventDefault();
  if (form.hasAttribute("data-filter")) filter(form).catch(complain);
  else send(form, event.submitter);
});

// Such a link shows the same page in another way, so following it must not cost a draft.
document.addEventListener("click", (event) => {
  const { target, ctrlKey, metaKey, shiftKey } = event;
  if (!(target instanceof HTMLAnchorElement) || !target.hasAttribute("data-in-place") || ctrlKey || metaKey || shiftKey) return;
  event.preventDefault();
  history.replaceState(history.state, "", target.href);
  // The filters then show what the new address has.
  refresh().then(() => /** @type {HTMLFormElement | null} */ (document.querySelector("form[data-filter]"))?.reset(), complain);
});

document.addEventListener("reset", ({ target }) => {
  if (target instanceof Element && target.matches(".compose")) setTimeout(() => document.getElementById("forecast")?.replaceChildren());
});

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (key === "Enter" && target instanceof HTMLTextAreaElement && (event.ctrlKey || event.metaKey)) {
    target.form?.requestSubmit([...target.form.querySelectorAll("button")].find(({ type }) => type === "submit"));
  } else if (key === "Enter" && target instanceof HTMLInputElement && target.hasAttribute("data-no-enter")) {
    // The form has two answers, and neither is to be given by default.
    event.preventDefault();
  } else if (key === "Escape") {
    document.getElementById("complaint")?.remove();
    const drawer = document.querySelector(".drawer[open]");
    drawer?.removeAttribute("open");
    drawer?.querySelector("summary")?.focus();
  }
});
