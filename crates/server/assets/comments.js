// Comments on lines of a diff. Each is a field of the reply box, so it outlasts the diff that it was made on, and has a
// second field under its line for as long as that line is on the page.

/** @typedef {{attempt: number, file: string, line: number, is_removed: boolean, code: string}} Place */
/** @typedef {{place: Place, inBox: HTMLElement, atLine: HTMLElement}} LineComment */

/** @type {Map<string, LineComment>} */
const comments = new Map();

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string)} children
 */
function make(tag, properties, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  element.append(...children);
  return element;
}

/**
 * One button serves all lines, and is moved to the one that is pointed at.
 * @type {HTMLButtonElement}
 */
const adder = make("button", { type: "button", className: "add-comment" }, "+");

/**
 * @param {HTMLElement} row
 * @returns {Place}
 */
function placeOf(row) {
  let heading = row.previousElementSibling;
  while (heading && !heading.matches(".file")) heading = heading.previousElementSibling;
  return {
    attempt: Number(row.closest("[data-attempt]")?.getAttribute("data-attempt")),
    // A part of a long diff may start within a file.
    file: heading?.textContent ?? row.parentElement?.dataset.file ?? "",
    line: Number(row.dataset.new ?? row.dataset.old),
    is_removed: !row.dataset.new,
    code: row.firstElementChild?.textContent ?? "",
  };
}

/** @param {Place} place */
function nameOf({ file, line, is_removed }) {
  return `${file}, ${is_removed ? "removed " : ""}line ${line}`;
}

/** @param {string} key */
function remove(key) {
  const comment = comments.get(key);
  comments.delete(key);
  comment?.inBox.remove();
  comment?.atLine.remove();
}

/**
 * @param {Place} place
 * @returns {LineComment}
 */
function create(place) {
  const [key, name] = [JSON.stringify(place), nameOf(place)];
  const sent = make("textarea", { name: "comment", rows: 1, dir: "auto", ariaLabel: `Your comment on ${name}` });
  const shown = make("textarea", { rows: 2, dir: "auto", placeholder: "What should change here?", ariaLabel: `Comment on ${name}` });
  sent.oninput = () => (shown.value = sent.value);
  shown.oninput = () => (sent.value = shown.value);
  const remover = () =>
    make("button", { type: "button", className: "ghost small", ariaLabel: `Remove the comment on ${name}`, onclick: () => remove(key) }, "Remove");

  const title = make("div", { className: "line" }, make("strong", {}, name), make("span", { className: "quiet wide" }, `attempt ${place.attempt}`), remover());
  const hidden = make("input", { type: "hidden", name: "place", value: key });
  const inBox = make("li", {}, title, make("code", {}, place.code.trim() || " "), sent, hidden);
  const toBox = make("a", { href: "#reply-box", className: "small wide" }, "Review and send the reply");
  const atLine = make("div", { className: "comment" }, shown, make("div", { className: "line" }, toBox, remover()));
  document.getElementById("comments")?.append(inBox);
  comments.set(key, { place, inBox, atLine });
  return { place, inBox, atLine };
}

/** Puts each comment back under its line, once that has been fetched again. */
function restore() {
  for (const [key, { place, atLine }] of comments) {
    if (atLine.isConnected) continue;
    const number = place.is_removed ? `.old[data-old="${place.line}"]` : `[data-new="${place.line}"]`;
    const rows = /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(`[data-attempt="${place.attempt}"] .row${number}`));
    [...rows].find((row) => JSON.stringify(placeOf(row)) === key)?.after(atLine);
  }
}

/** @param {Element | null | undefined} row */
function offerAt(row) {
  if (!(row instanceof HTMLElement) || row === adder.parentElement) return;
  adder.ariaLabel = `Add a comment on ${nameOf(placeOf(row))}`;
  row.append(adder);
}

adder.onclick = () => {
  const row = /** @type {HTMLElement} */ (adder.parentElement);
  const place = placeOf(row);
  // In a race, the first comment also chooses its diff's entrant to go on.
  const entrant = document.querySelector(`#reply-box option[data-work="${place.attempt}"]`);
  if (entrant instanceof HTMLOptionElement && !comments.size) entrant.selected = true;
  const { atLine } = comments.get(JSON.stringify(place)) ?? create(place);
  row.after(atLine);
  atLine.querySelector("textarea")?.focus();
};

adder.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const rows = [...(adder.closest(".diff")?.querySelectorAll(".row") ?? [])];
  offerAt(rows[rows.findIndex((row) => row === adder.parentElement) + step]);
  adder.focus();
});

export function offerComments() {
  document.addEventListener("pointerover", ({ target }) => {
    if (target instanceof Element) offerAt(target.closest("[data-attempt] .row"));
  });
  // With the keyboard, the button is the next stop after the diff, and the arrow keys move it.
  document.addEventListener("focusin", ({ target }) => {
    if (target instanceof Element && target.matches("[data-attempt] .diff") && !target.contains(adder)) {
      offerAt(target.querySelector(".row"));
    }
  });
  document.addEventListener("reset", ({ target }) => {
    if (target instanceof Element && target.querySelector("#comments")) [...comments.keys()].forEach(remove);
  });
  new MutationObserver(restore).observe(document.body, { childList: true, subtree: true });
}
