const assert = require("node:assert/strict");
const path = require("node:path");
const { test } = require("node:test");
const { Project, ROOT, audit } = require("./support");

test("a plan's graph follows its steps", async (t) => {
  const shop = new Project(t);
  const step = (name, needs) => `[steps.${name}]\ntask = "Do the ${name} work"\nagent = "backend"\nneeds = ${JSON.stringify(needs)}\ncheck = "true"\n`;
  const steps = [step("parser", []), step("api", ["parser"]), step("docs", ["parser"]), step("release", ["api", "docs", "parser"])];
  shop.write("plan.toml", `goal = "Ship ISO weeks"\nfinal = "release"\n${steps.join("")}`);
  shop.write("tools/agent.sh", `while [ -e "$HOME/hold" ]; do sleep 0.1; done; echo done >"$CALLBOARD_TASK.txt"`);
  const page = await shop.ui(t);
  await page.goto("/plans");
  shop.hold();
  shop.spawn("plan", "run", "plan.toml");
  await page.getByRole("link", { name: "Ship ISO weeks" }).click();
  await page.locator("[data-step=parser][data-status=running]").waitFor();
  await page.locator("[data-step=release][data-status=waiting]").waitFor();
  assert.equal(await page.locator(".graph .arrow").count(), 5);
  await audit(page, "plan");
  shop.hold(false);
  await page.locator("[data-step=release][data-status=unverified]").click();
  await page.sees("h1", "Do the release work");
  await page.leave();
});

test("a team is talked to, sent back and accepted", async (t) => {
  const launch = new Project(t, path.join(ROOT, "examples/launch"));
  const { id } = await launch.ask("team", "start", "--team", "launch", "Write the release notes for 1.4", "--bounty", "3");
  const page = await launch.ui(t);
  await page.goto("/plans");
  await audit(page, "plans");
  await page.goto("/needs-you");
  await page.getByRole("link", { name: "Write the release notes" }).click();
  await page.sees("#deliverables", "NOTES.md");
  await page.sees("#shared-state pre", "contributors");
  await page.getByLabel("Your message").fill("@writer is the breaking change in?");
  await page.push("Send");
  await page.sees("#said li", /writer.*Yes:.*legacy/s);
  await audit(page, "team");

  await page.getByText("Send back…").click();
  await page.getByLabel("What is to change?").fill("Thank them first");
  await page.push("Send it back");
  await page.sees("#said li", "Sent back: Thank them first");
  await page.sees("#actions", "Accept");

  await page.getByText("Edit", { exact: true }).click();
  await page.getByLabel("The shared state, as JSON").fill(`{"mine": true}`);
  await launch.ask("team", "state", id, "--set", `{"theirs": 1}`, "--version", "1");
  await page.sees("#shared-state pre", "theirs");
  await page.push("Save");
  await page.sees("#complaint", "has changed");
  page.forgive(/status of 409/);

  await page.push("Accept");
  await page.sees("#status", "done");
  assert.equal((await launch.ask("team", "show", id)).plans.length, 2);
  await page.push("Apply to my files");
  await page.sees("#actions", "Applied.");
  await page.goto("/");
  assert.deepEqual(await page.locator("#column-done .title").allTextContents(), ["Write the release notes for 1.4"]);
  await page.leave();
});
