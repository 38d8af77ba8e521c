// The files that a form attaches: picking or pasting them, and uploading them when it is sent.

import { Refusal, ask } from "./server.js";

/**
 * A browser's own field forgets its files when more are picked, so they are kept here.
 * @type {WeakMap<HTMLFormElement, File[]>}
 */
const chosen = new WeakMap();

/**
 * @param {HTMLFormElement} form
 * @param {File[]} files
 */
function choose(form, files) {
  chosen.set(form, files);
  const tags = files.map((file) => {
    const tag = Object.assign(document.createElement("button"), { type: "button", className: "small", ariaLabel: `Remove ${file.name}` });
    tag.append(Object.assign(document.createElement("bdi"), { textContent: file.name }), "✕");
    tag.onclick = () => choose(form, files.filter((other) => other !== file));
    return tag;
  });
  form.querySelector(".attached")?.replaceChildren(...tags);
}

/** @param {HTMLFormElement} form */
export function hasFiles(form) {
  return Boolean(chosen.get(form)?.length);
}

/**
 * Uploads the form's files, and puts what the server calls each among `fields`.
 * @param {HTMLFormElement} form
 * @param {FormData} fields
 */
export async function upload(form, fields) {
  const mostBytes = Number(form.querySelector("[data-most-bytes]")?.getAttribute("data-most-bytes"));
  for (const file of chosen.get(form) ?? []) {
    // One byte too many is enough for the server to refuse the file by its name.
    const bytes = await file.slice(0, mostBytes + 1).arrayBuffer().catch(() => {
      throw new Refusal(0, { message: `the file ${file.name} cannot be read any more`, hint: "remove it, and attach it again" });
    });
    const stored = await ask(`/attachments?${new URLSearchParams({ name: file.name })}`, { bytes });
    fields.append("attachments", await stored.text());
  }
}

document.addEventListener("change", ({ target }) => {
  if (!(target instanceof HTMLInputElement) || !target.files || !target.form) return;
  choose(target.form, [...(chosen.get(target.form) ?? []), ...target.files]);
  target.value = "";
});

document.addEventListener("paste", (event) => {
  const form = event.target instanceof HTMLTextAreaElement ? event.target.form : null;
  const files = [...(event.clipboardData?.files ?? [])];
  // Text that is copied from a document often comes with a picture of itself.
  if (!form?.querySelector(".attached") || !files.length || event.clipboardData?.getData("text/plain")) return;
  event.preventDefault();
  choose(form, [...(chosen.get(form) ?? []), ...files]);
});

document.addEventListener("reset", ({ target }) => {
  if (target instanceof HTMLFormElement) choose(target, []);
});
