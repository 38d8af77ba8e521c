const assert = require("node:assert/strict");
const { test } = require("node:test");
const { Project, audit } = require("./support");

test("a position fills in its template, and an imported agent's file is not rewritten", async (t) => {
  const shop = new Project(t);
  const file = shop.read(".claude/agents/scribe.md");
  const page = await shop.ui(t);
  await page.goto("/agents");
  await page.sees(".agent", /scribe.*From \.claude\/agents\/scribe\.md/s);
  await audit(page, "agents");

  await page.getByRole("link", { name: "scribe" }).click();
  await page.sees("#source", "is not rewritten");
  await page.getByLabel("Position").selectOption("dev");
  assert.equal(await page.getByLabel("Role").inputValue(), "Software developer");
  await page.getByLabel("Goal").fill("Find out <everything>");
  await page.getByLabel("Position").selectOption("researcher");
  await page.sees("[data-position=researcher]", /web search.*May not change files/s);
  assert.equal(await page.getByLabel("Goal").inputValue(), "Find out <everything>");
  const role = await page.getByLabel("Role").inputValue();
  assert.match(role, /research/i);
  await audit(page, "editor");
  await shop.ask("agents", "edit", "scribe", "--capability", "prose");
  await page.push("Save");
  await page.sees("#notice", "Saved scribe");

  const agent = await shop.ask("agents", "show", "scribe");
  assert.deepEqual([agent.position, agent.role, agent.goal, agent.permissions.write], ["researcher", role, "Find out <everything>", false]);
  assert.deepEqual(agent.capabilities, ["prose"], "an edit made meanwhile stays");
  assert.equal(shop.read(".claude/agents/scribe.md"), file);
  assert.match(shop.read("callboard.toml"), /\[agents\.scribe\]\ncapabilities = \["prose"\]\nposition = "researcher"\ngoal = "Find out <everything>"\n(\n|$)/);

  await page.getByLabel("Position").selectOption("dev");
  await page.sees("#roster", "2 agents");
  await page.getByLabel("Capability").selectOption("sql");
  await page.sees("#roster", "1 agent");
  await page.getByRole("switch", { name: "Volunteers: backend" }).click();
  await page.getByRole("switch", { name: "Volunteers: backend", checked: true }).waitFor();
  assert.match(JSON.stringify(await shop.ask("volunteer")), /backend.*"volunteer":true/);
  await page.leave();
});

test("a new agent's mistake loses nothing that was typed", async (t) => {
  const shop = new Project(t);
  const page = await shop.ui(t);
  await page.goto("/agents/edit");
  await page.getByLabel("Name", { exact: true }).fill("backend");
  await page.getByLabel("The tasks that it should get").fill("Tunes queries");
  await page.push("Save");
  await page.sees("#complaint", "There is already an agent backend");
  await page.getByLabel("Name", { exact: true }).fill("Any");
  await page.push("Save");
  await page.sees("#complaint", "cannot be named Any");
  page.forgive(/status of 400/);
  await page.getByLabel("Name", { exact: true }).fill("tuner");
  await page.push("Save");
  await page.sees(".agent", /tuner.*Tunes queries/s);
  await page.leave();
});

test("saving an agent keeps its position's examples, and a skill with a comma", async (t) => {
  const shop = new Project(t);
  shop.write("callboard.toml", `${shop.read("callboard.toml")}[agents.coder]\nposition = "dev"\nskills = ["SQL, advanced"]\n`);
  const before = await shop.ask("agents", "show", "coder");
  const page = await shop.ui(t);
  await page.goto("/agents/edit?id=coder");
  await page.getByLabel("The tasks that it should get").fill("Tunes queries");
  await page.getByLabel("Skills").fill(`${await page.getByLabel("Skills").inputValue()}\nGo`);
  await page.push("Save");
  await page.sees(".agent", /coder.*Tunes queries/s);
  const after = await shop.ask("agents", "show", "coder");
  assert.ok(before.examples.length);
  assert.deepEqual([after.examples, after.skills], [before.examples, ["SQL, advanced", "Go"]]);
  await page.leave();
});

test("a runner that cannot work needs its owner", async (t) => {
  const shop = new Project(t);
  const config = shop.read("callboard.toml");
  shop.write("callboard.toml", `${config}\n[runners.gone]\nkind = "command"\ncommand = ["no-such-program"]\n`);
  const page = await shop.ui(t);
  await page.goto("/needs-you");
  await page.sees("#runners", /runner gone.*no-such-program/s);
  shop.write("callboard.toml", config);
  await page.push("Check again");
  await page.sees(".empty", "Nothing needs you");
  await page.leave();
});

test("notes are shown by tier, and a signal is marked useful", async (t) => {
  const shop = new Project(t);
  await shop.ask("note", "add", "Invoices are rounded with banker's rounding, never half up", "--by", "agent");
  await shop.ask("usher", "observe", "are invoices rounded?");
  const page = await shop.ui(t);
  await page.goto("/usher");
  await page.getByLabel("A new note").fill("Sessions stay in Postgres, not Redis");
  await page.push("Add note");
  await page.sees("#tier-tentative", "Sessions stay");
  await page.sees("#tier-faded", "Invoices are rounded");
  await page.locator("#tier-tentative").getByRole("button", { name: "Confirm" }).click();
  await page.sees("#tier-authoritative", "Sessions stay");
  await audit(page, "usher");
  await page.push("Useful");
  await page.sees("#precision", "100.0%");
  await page.leave();
});

test("a field that was changed elsewhere too is replaced only once the visitor says so", async (t) => {
  const shop = new Project(t);
  const page = await shop.ui(t);
  await page.goto("/agents/edit?id=backend");
  await page.getByLabel("The tasks that it should get").fill("Typed on the page");
  await shop.ask("agents", "edit", "backend", "--description", "Written in the file");
  await page.push("Save");
  await page.sees("#complaint", "its description is now “Written in the file”");
  assert.match(shop.read("callboard.toml"), /Written in the file/);
  await page.getByLabel("Replace what was changed elsewhere").check();
  await page.push("Save");
  await page.sees("#notice", "Saved backend");
  assert.match(shop.read("callboard.toml"), /Typed on the page/);
  page.forgive(/status of 409/);
  await page.leave();
});
