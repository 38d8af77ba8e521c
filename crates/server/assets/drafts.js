// Keeping what is typed in a form while its visitor looks at other pages. It lasts as long as the tab and the visit.

import { hasFiles } from "./files.js";

const PREFIX = "callboard-draft ";
const OWN_PREFIX = `${PREFIX}${document.body.dataset.member} `;

/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Field */

/**
 * Whether it is for writing something new. A form that edits what is stored, or that is about one attempt, is not.
 * @param {HTMLFormElement} form
 */
function takesDraft(form) {
  return form.querySelector("textarea")?.defaultValue === "" && !form.closest("#editor, [data-keep-if-edited]");
}

/** @param {HTMLFormElement} form */
function key(form) {
  return OWN_PREFIX + form.getAttribute("action");
}

/**
 * Comments on lines belong to the diff that was on the page, and are not among these.
 * @param {HTMLFormElement} form
 */
function fields(form) {
  const all = /** @type {Field[]} */ ([...form.querySelectorAll("textarea, select, input:not([type=hidden], [type=file])")]);
  return all.filter((field) => field.name && !field.closest("#comments"));
}

/** @param {Field} field */
function typedIn(field) {
  if (field instanceof HTMLSelectElement) {
    const usual = [...field.options].find((option) => option.defaultSelected) ?? field.options[0];
    return field.value === usual?.value ? null : field.value;
  }
  if (field instanceof HTMLInputElement && field.type === "checkbox") return field.checked ? field.value : null;
  return field.value === field.defaultValue ? null : field.value;
}

/** @param {HTMLFormElement} form */
function save(form) {
  const typed = fields(form).map((field) => [field.name, typedIn(field)]);
  sessionStorage.setItem(key(form), JSON.stringify(Object.fromEntries(typed.filter(([, value]) => value !== null))));
}

/** @param {HTMLFormElement} form */
function restore(form) {
  /** @type {Record<string, string>} */
  const typed = JSON.parse(sessionStorage.getItem(key(form)) ?? "{}");
  for (const field of fields(form).filter(({ name }) => name in typed)) {
    const value = typed[field.name];
    if (field instanceof HTMLInputElement && field.type === "checkbox") field.checked = true;
    else if (!(field instanceof HTMLSelectElement) || [...field.options].some((option) => option.value === value)) field.value = value;
    // Nothing is sent that the visitor cannot see.
    field.closest("details")?.setAttribute("open", "");
  }
}

export function keepDrafts() {
  for (const name of Object.keys(sessionStorage)) {
    if (name.startsWith(PREFIX) && !name.startsWith(OWN_PREFIX)) sessionStorage.removeItem(name);
  }
  [...document.forms].filter(takesDraft).forEach(restore);
  document.addEventListener("input", ({ target }) => {
    const form = target instanceof Element ? target.closest("form") : null;
    if (form && takesDraft(form)) save(form);
  });
  document.addEventListener("reset", ({ target }) => target instanceof HTMLFormElement && sessionStorage.removeItem(key(target)));
  // Files and comments on lines cannot be kept, so the browser asks before they are left behind.
  addEventListener("beforeunload", (event) => {
    if ([...document.forms].some(hasFiles) || document.querySelector("#comments > *")) event.preventDefault();
  });
}
