// The longest that a page stays deaf while a 50,000-line log or diff is read to its end, beside the same text put
// into a page at once. Run it with `.ci/browser bench/freezes.js`.

const { test } = require("node:test");
const { Project } = require("../tests/browser/support");

/** The longest gap between two frames while `work` is done, in milliseconds. */
async function longestFreeze(page, work) {
  await page.evaluate(`window.longest = 0; window.last = performance.now();
    (function frame() { const now = performance.now(); longest = Math.max(longest, now - last); last = now; requestAnimationFrame(frame); })()`);
  await work();
  return Math.round(await page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done(longest))))"));
}

test("freezes", async (t) => {
  const shop = new Project(t);
  await shop.ask("run", "flood the log", "--agent", "backend");
  const page = await shop.ui(t);
  const readings = {
    log: ["/tasks/last", "#log-1", async () => {
      await page.evaluate(`document.getElementById("log-fold-1").open = true; document.getElementById("log-1").scrollIntoView()`);
      await page.locator("#log-1[data-read]").waitFor();
    }],
    diff: ["/tasks/last/diff", "#diff", async () => {
      while (await page.evaluate(`scrollTo(0, document.body.scrollHeight), !!document.querySelector("[data-more]")`)) await page.waitForTimeout(20);
    }],
  };
  for (const [name, [address, selector, read]] of Object.entries(readings)) {
    await page.goto(address);
    const ours = await longestFreeze(page, read);
    const atOnce = await longestFreeze(page, () =>
      page.evaluate(`{ const view = document.querySelector("${selector}");
        view.replaceChildren(...[...view.children].flatMap((block) => [...block.childNodes])); }`));
    t.diagnostic(`${name}: ${ours} ms, and ${atOnce} ms at once: ${(ours / atOnce).toFixed(2)}x`);
  }
  await page.leave();
});
