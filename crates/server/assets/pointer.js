// Keeping a click from landing on a form that has just come under the pointer, as the second of a double click may.

/** The usual longest pause within a double click, in milliseconds. */
const SETTLING = 500;
/** How many pixels a hand moves within one. */
const SLIP = 6;

let pointer = { x: -1, y: -1 };
let shift = { x: -1, y: -1, at: -Infinity };
/** Where the form that was last clicked is sent. */
let clicked = "";
/**
 * A button that has taken another form's place under the pointer, by no doing of the visitor's.
 * @type {Element | null | undefined}
 */
let intruder;

/** What the form under the pointer would do, and to which version. */
function underPointer() {
  const element = document.elementFromPoint(pointer.x, pointer.y);
  const form = element?.closest("form");
  return { button: element?.closest("button"), action: form?.getAttribute("action"), seen: form?.querySelector("[name=seen]")?.getAttribute("value") };
}

/** @param {() => void} change It changes the page. */
export function watchingPointer(change) {
  const before = underPointer();
  change();
  const now = underPointer();
  if (now.action !== before.action || now.seen !== before.seen) shift = { ...pointer, at: performance.now() };
  if (before.button && now.action !== before.action && before.action !== clicked) intruder = now.button;
}

for (const name of /** @type {const} */ (["pointermove", "pointerdown"])) {
  addEventListener(name, ({ clientX, clientY, target }) => {
    pointer = { x: clientX, y: clientY };
    if (!(target instanceof Node && intruder?.contains(target))) intruder = null;
  }, true);
}

/** @param {(text: string) => void} tell It says why a click did nothing. */
export function guardClicks(tell) {
  addEventListener("click", (event) => {
    // A click that the keyboard makes has no `detail`.
    const button = event.detail && event.target instanceof Element ? event.target.closest("form button:not([type])") : null;
    if (!button) return;
    const isStill = Math.hypot(event.clientX - shift.x, event.clientY - shift.y) <= SLIP;
    if (button === intruder) tell("The page changed under your pointer, so that click did nothing.");
    if (button === intruder || event.detail > 1 || (isStill && performance.now() - shift.at < SETTLING)) event.preventDefault();
    else clicked = button.closest("form")?.getAttribute("action") ?? "";
    intruder = null;
  }, true);
}
