// The agent's editor: choosing a position fills in its template.

const TEMPLATE = ["description", "role", "character", "goal", "bio", "skills"];

/** @param {HTMLSelectElement} positions */
export function offerTemplates(positions) {
  let held = positions.selectedOptions[0];

  /** @param {boolean} whole Also over what somebody has written. */
  function fill(whole) {
    const chosen = positions.selectedOptions[0];
    for (const name of TEMPLATE) {
      const field = /** @type {HTMLInputElement} */ (positions.form?.elements.namedItem(name));
      const isUntouched = [held.dataset[name], ""].includes(field.value.trim());
      // An agent's own description is what tells it from the position's other holders.
      if (isUntouched || (whole && name !== "description")) field.value = chosen.dataset[name] ?? "";
    }
    for (const about of document.querySelectorAll("[data-position]")) {
      about.toggleAttribute("hidden", about.getAttribute("data-position") !== chosen.value);
    }
    held = chosen;
  }

  positions.addEventListener("change", () => fill(false));
  for (const button of document.querySelectorAll("[data-template]")) button.addEventListener("click", () => fill(true));
}
