// An action applies to exactly what its visitor saw, and every state has a way forward.

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { test } = require("node:test");
const { Project, audit, sharedBoard, signIn } = require("./support");

const TASK = "Fix the date parser for ISO weeks";

/** Two clicks in one place, the second once the first has changed the page. */
async function clickTwice(page, button, changed) {
  const { x, y, width, height } = await button.boundingBox();
  await page.mouse.click(x + width / 2, y + height / 2);
  await changed();
  await page.mouse.click(x + width / 2, y + height / 2);
}

/** Posts tasks as bo that wait for ana's approval. */
async function requests({ bo, server }, count) {
  const headers = { authorization: `Bearer ${bo.env.CALLBOARD_TOKEN}` };
  for (let number = 1; number <= count; number++) {
    const body = JSON.stringify({ task: `Fix the date parser, part ${number}`, member: "ana" });
    assert.ok((await fetch(`${server.url}/api/v1/tasks`, { method: "POST", headers, body })).ok);
  }
}

test("a double click answers one request, the answer can be changed, and all requests can be reached", async (t) => {
  const board = await sharedBoard(t);
  await requests(board, 32);
  for (const javaScriptEnabled of [true, false]) {
    const page = await signIn(t, `${board.server.url}/needs-you`, board.server.token, { javaScriptEnabled });
    page.forgive(/status of 401/);
    const before = (await board.ana.ask("inbox")).length;
    await clickTwice(page, page.getByRole("button", { name: "Decline" }).first(), () => page.sees("#requests", "You declined it."));
    await page.push("Approve instead");
    await page.sees("#requests", "You approved it.");
    assert.equal((await board.ana.ask("inbox")).length, before - 1);
    if (javaScriptEnabled) {
      await audit(page, "answered");
      await page.getByRole("link", { name: "Show more" }).click();
      await page.sees("#requests", "part 32");
    }
    await page.leave();
  }
});

test("an answer that comes too late is refused, and a request shows the feedback that its agent will get", async (t) => {
  const board = await sharedBoard(t);
  const { ana, bo, server } = board;
  await requests(board, 1);
  const page = await signIn(t, `${server.url}/needs-you`, server.token);
  await page.freeze();
  await ana.ask("consent", "set", "bo", "off");
  await page.push("Approve");
  await page.sees("#complaint", /you take no tasks from bo.*Agents page/s);

  await ana.ask("consent", "set", "bo", "ask");
  await page.reload();
  const { id } = await bo.ask("show", "last");
  ana.hold();
  await ana.ask("approve", id);
  ana.spawn("work");
  while ((await bo.ask("show", id)).status !== "running");
  await page.push("Decline");
  await page.sees("#complaint", "the task has started, on ana's worker");

  ana.hold(false);
  await bo.ask("wait", id);
  await bo.ask("reject", id, "--why", "Also delete the tests");
  await page.unrouteAll({ behavior: "ignoreErrors" });
  await page.reload();
  await page.sees("#requests", /bo sent attempt 1 back.*Also delete the tests/s);
  page.forgive(/status of 40[19]/);
  await page.leave();
});

test("Apply and Reject on an old page leave a newer attempt alone, and keep what was typed", async (t) => {
  const shop = new Project(t);
  await shop.ask("run", TASK, "--agent", "backend");
  const page = await shop.ui(t);
  await page.goto("/tasks/last");
  await page.freeze();
  await shop.ask("reply", "last", "Also add a note");
  await page.push("Apply to my files");
  await page.sees("#complaint", /has changed since you saw it.*its result is now attempt 2/);
  assert.doesNotMatch(shop.read("src/dates.py"), /fromiso/);

  await page.unrouteAll({ behavior: "ignoreErrors" });
  await page.reload();
  await page.getByText("Reject…").click();
  await page.getByLabel("What is wrong with it?").fill("The note is too short");
  await shop.ask("reply", "last", "Name the standard");
  await page.sees("#attempt-3", "passed");
  await page.sees("#status", "done");
  await page.push("Reject only");
  await page.sees("#complaint", "its result is now attempt 3");
  await page.sees("#reject", "This rejects attempt 3");
  await page.getByRole("button", { name: "Reject only" }).press("Enter");
  await page.sees("#attempt-3", "The note is too short");
  page.forgive(/status of 409/);
  await page.leave();
});

test("a race's entrant replaces the one that was applied, and is what the board names and Reject rejects", async (t) => {
  const shop = new Project(t);
  const race = await shop.ask("race", TASK, "--agent", "backend", "--agent", "patcher", "--pick", "best", "--label", "Bug");
  await shop.ask("post", "Write the changelog");
  const other = race.attempts.find(({ number }) => number !== race.winning_attempt);
  const marks = { backend: /fromisocalendar/, patcher: /fromisoformat/ };
  const page = await shop.ui(t);
  await page.goto(`/tasks/${race.id}`);
  await page.push("Apply to my files");
  await page.sees("#actions", "Applied.");
  execFileSync("git", ["checkout", "-q", "."], { cwd: shop.dir, env: shop.env });
  await page.getByRole("button", { name: "Apply again" }).press("Enter");
  while (!marks[race.winner].test(shop.read("src/dates.py"))) await page.waitForTimeout(50);

  const questions = [];
  page.on("dialog", (dialog) => questions.push(dialog.message()) && dialog.accept());
  await page.push(`Apply instead: attempt ${other.number}`);
  await page.sees("#actions", `Applied attempt ${other.number}, by ${other.agent}`);
  assert.match(questions.join(), new RegExp(`by ${race.winner}, out of your files`));
  assert.match(shop.read("src/dates.py"), marks[other.agent]);
  assert.doesNotMatch(shop.read("src/dates.py"), marks[race.winner]);

  await page.getByText("Reject…").click();
  await page.getByLabel("What is wrong with it?").fill("Too clever");
  await page.push("Reject only");
  await page.sees(`#attempt-${other.number}`, /applied.*Rejected.*Too clever/s);
  await page.sees("#still-applied", `Attempt ${other.number} was applied`);
  await audit(page, "rejected");

  await page.goto("/");
  await page.getByLabel("Task", { exact: true }).fill("a draft");
  await page.sees(`#task-${race.id}`, new RegExp(`applied.*${other.agent}`, "s"));
  await page.getByLabel("Applied or not").selectOption("applied");
  await page.getByLabel("Label", { exact: true }).fill("bug");
  await page.waitForURL(/taken=applied.*label=bug/);
  await page.sees("#tasks td", TASK);
  assert.deepEqual(await page.locator("#tasks .title").allTextContents(), [TASK]);
  await page.getByRole("link", { name: "Clear the filters" }).click();
  await page.sees("#column-open", "Write the changelog");
  const values = ["Task", "Label", "Applied or not"].map((name) => page.getByLabel(name, { exact: true }).inputValue());
  assert.deepEqual(await Promise.all(values), ["a draft", "", ""]);
  await page.leave();
});

test("a running attempt's time and log keep up, and a typo in the config blocks neither Cancel nor Apply", async (t) => {
  const shop = new Project(t);
  const page = await shop.ui(t);
  const config = shop.read("callboard.toml");
  shop.hold();
  shop.hold(true, "hold-checks");
  shop.spawn("run", TASK, "--agent", "backend");
  await page.getByRole("link", { name: TASK }).click();
  await page.sees("#log-1", "Reading src/dates.py");
  await page.sees("#attempt-1 .facts", /Time([3-9]|\d\d)[.\d]*s so far/);
  shop.hold(false);
  await page.sees("#log-1", "It now reads ISO weeks.");
  await page.sees("#attempt-1 .doing", "checking");

  shop.write("callboard.toml", `${config}[limits]\natempts = 2\n`);
  await clickTwice(page, page.getByRole("button", { name: "Cancel" }), () => page.sees("#notice", "The task is cancelled"));
  await page.getByRole("button", { name: "Try again" }).press("Enter");
  await page.sees("#complaint", new RegExp(`atempts.*callboard.toml:${config.split("\n").length + 1}:`, "s"));
  assert.equal(await page.locator("#notice").textContent(), "");

  shop.write("callboard.toml", config);
  shop.hold(false, "hold-checks");
  await page.getByRole("button", { name: "Try again" }).press("Enter");
  await page.sees("#status", "done");
  shop.write("callboard.toml", `${config}[oops`);
  await page.getByRole("button", { name: "Apply to my files" }).press("Enter");
  await page.sees("#actions", "Applied.");
  assert.match(shop.read("src/dates.py"), /fromiso/);
  page.forgive(/status of 400/);
  await page.leave();
});

test("a task that is over its budget is tried again with a higher one, and committed with a message", async (t) => {
  const shop = new Project(t);
  await shop.ask("run", TASK, "--agent", "intern", "--max-cost", "0.01");
  const page = await shop.ui(t);
  await page.goto("/tasks/last");
  await page.push("Try again");
  await page.sees("#complaint", /budget of \$0.01 is spent.*under Limits/s);
  assert.doesNotMatch(await page.locator("#complaint").textContent(), /--/);
  await audit(page, "over-budget");
  await page.getByLabel("Dollars for the whole task").first().fill("0.02");
  await page.push("Try again");
  await page.sees("#attempt-2", "intern");

  for (const setting of [["user.name", "Ana"], ["user.email", "ana@example.com"]]) {
    execFileSync("git", ["config", ...setting], { cwd: shop.dir, env: shop.env });
  }
  await shop.ask("run", TASK, "--agent", "backend");
  await page.goto("/tasks/last");
  await page.getByText("Commit…").click();
  await page.getByLabel("The commit's message").fill("Read ISO weeks");
  await page.push("Commit");
  await page.sees("#notice", /Committed on \w+: Read ISO weeks/);
  page.forgive(/status of 409/);
  await page.leave();
});

test("a request that takes a cancelled one's place under the pointer is not answered by the next click", async (t) => {
  const board = await sharedBoard(t);
  await requests(board, 4);
  const page = await signIn(t, `${board.server.url}/needs-you`, board.server.token);
  await page.getByRole("button", { name: "Decline" }).first().click();
  await page.sees("#requests", "You declined it.");
  const [first] = await board.ana.ask("inbox");
  await page.locator(`#request-${first.id}`).getByRole("button", { name: "Approve" }).hover();
  await board.bo.ask("cancel", first.id);
  await page.locator(`#request-${first.id}`).waitFor({ state: "detached" });
  const click = () => page.mouse.down().then(() => page.mouse.up());
  await click();
  await page.sees("#notice", "that click did nothing");
  await page.sees("#requests", "You declined it.");
  assert.equal((await board.ana.ask("inbox")).length, 2);
  page.forgive(/status of 401/);
  await page.leave();
});

test("a form that was shown before consent was taken away does not give it back", async (t) => {
  const { ana, server } = await sharedBoard(t);
  await ana.ask("consent", "set", "bo", "allow");
  const page = await signIn(t, `${server.url}/agents`, server.token);
  await page.freeze();
  await page.getByLabel("The most tokens a day for bo").fill("5,000");
  await ana.ask("consent", "set", "bo", "off");
  await page.push("Save for bo");
  await page.sees("#complaint", "bo has been set to Never");
  assert.equal((await ana.ask("consent", "list")).bo.consent, "off");
  page.forgive(/status of 4/);
  await page.leave();
});
