const assert = require("node:assert/strict");
const { test } = require("node:test");
const { Project, audit } = require("./support");

const step = (name, needs, check = "true") =>
  `[steps.${name}]\ntask = "Do the ${name} work"\nagent = "backend"\nneeds = ${JSON.stringify(needs)}\ncheck = "${check}"\n`;

test("a plan's graph follows its steps", async (t) => {
  const shop = new Project(t);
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

test("Try again on a plan reads its corrected file, and needs a higher limit once the budget is spent", async (t) => {
  const shop = new Project(t);
  const plan = (check, needs = []) => `final = "release"\n${step("release", [])}${step("side", needs, check)}`;
  shop.write("tools/agent.sh", `echo '{"usage":{"cost_usd":0.25}}'; echo done >"$CALLBOARD_TASK.txt"`);
  shop.write("plan.toml", plan("test ! -e *.txt"));
  const { id } = await shop.ask("plan", "run", "plan.toml", "--attempts", "1", "--max-cost", "0.5", "-j", "1");
  const page = await shop.ui(t);
  await page.goto(`/tasks/${id}`);
  await page.sees("#steps tr", /side.*failed.*\$0\.25/s);

  await page.push("Try again");
  await page.sees("#complaint", "budget of $0.50 is spent");
  assert.doesNotMatch(await page.locator("body").innerText(), /--max/);
  shop.write("plan.toml", plan("true", ["relaese"]));
  await page.push("Try again");
  await page.sees("#complaint", /relaese.*plan\.toml:10/s);
  page.forgive(/status of 4/);
  assert.equal((await shop.ask("plan", "show", id)).round, 1);

  shop.write("plan.toml", plan("true"));
  await page.locator("form[action$=retry]").getByLabel("Dollars for the whole task").fill("2");
  await page.push("Try again");
  await page.sees("#steps tr", /side.*unverified.*\$0\.50/s);
  await page.sees("#heading", /\$0\.75 of \$2\.00/);
  await page.leave();
});

test("a plan whose steps conflict says how to mend that, and its work so far can be applied", async (t) => {
  const shop = new Project(t);
  shop.write("tools/agent.sh", `echo "$CALLBOARD_TASK" >both.txt`);
  shop.write("plan.toml", `final = "release"\n${step("api", [])}${step("docs", [])}${step("release", ["api", "docs"])}`);
  const { id } = await shop.ask("plan", "run", "plan.toml");
  const page = await shop.ui(t);
  await page.goto(`/tasks/${id}`);
  await page.sees("#steps tr", /release.*Have one step need the other.*try again/s);
  await page.push("Apply the work so far");
  await page.sees("#actions", "The work so far is applied.");
  assert.match(shop.read("both.txt"), /^\w+\n$/);
  await page.leave();
});
