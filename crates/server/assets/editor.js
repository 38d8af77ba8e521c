// The agent's editor: choosing a position fills in its template.

const TEMPLATE = ["description", "role", "character", "goal", "bio", "skills"];

/** @param {HTMLSelectElement} positions */
export function offerTemplates(positions) {
  let held = positions.selectedOptions[0];
  const field = (/** @type {string} */ name) => /** @type {HTMLInputElement} */ (positions.form?.elements.namedItem(name));

  /** @param {boolean} whole Also over what somebody has written. */
  function fill(whole) {
    const chosen = positions.selectedOptions[0];
    for (const name of TEMPLATE) {
      const isUntouched = [held.dataset[name], ""].includes(field(name).value.trim());
      // An agent's own description is what tells it from the position's other holders.
      if (isUntouched || (whole && name !== "description")) field(name).value = chosen.dataset[name] ?? "";
    }
    for (const about of document.querySelectorAll("[data-position]")) {
      about.toggleAttribute("hidden", about.getAttribute("data-position") !== chosen.value);
    }
    held = chosen;
  }

  positions.addEventListener("change", () => fill(false));
  for (const button of document.querySelectorAll("[data-template]")) {
    button.addEventListener("click", () => {
      const { dataset } = positions.selectedOptions[0];
      const typed = TEMPLATE.filter((name) => name !== "description" && ![field(name).defaultValue, dataset[name], ""].includes(field(name).value));
      if (!typed.length || confirm(`This replaces what you typed for ${typed.join(", ")}. Go on?`)) fill(true);
    });
  }
}
