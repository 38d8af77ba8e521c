const assert = require("node:assert/strict");
const { test } = require("node:test");
const { Project, audit, browse, sharedBoard, signIn, stop } = require("./support");

test("a member posts a task, and its agent's owner approves it", async (t) => {
  const { ana, bo, server } = await sharedBoard(t);
  ana.spawn("work");
  const poster = await signIn(t, `${server.url}/`, bo.env.CALLBOARD_TOKEN);
  const owner = await signIn(t, `${server.url}/needs-you`, server.token);
  owner.forgive(/status of 401/);
  await owner.sees(".empty", "Nothing needs you");

  await poster.goto("/agents");
  await poster.sees(".agent", /backend.*on offer.*ana's/s);
  assert.equal(await poster.getByRole("link", { name: "New agent" }).count(), 0);
  await poster.goto("/");
  await poster.getByLabel("Task", { exact: true }).fill("Fix the date parser\n\nIt fails on ISO weeks, such as 2026-W05-3.");
  await poster.sees("#forecast", "It would go to backend, on a worker of ana, once they have approved it");
  await poster.push("Post task");
  await poster.sees("#reason", "It waits for ana to approve");
  await audit(poster, "task-open");

  await owner.sees("#requests", /Fix the date parser.*From bo for backend/s);
  await audit(owner, "needs-you");
  await owner.push("Approve");
  await poster.sees("#status", "done");
  await poster.sees(".diff ins", "fromisocalendar");
  await poster.getByLabel("Your reply").fill(`Also add a note.\n${"A long line. ".repeat(3000)}\nThe end.`);
  await poster.push("Send reply");
  await owner.sees("#requests .reply", "The end.");
  assert.equal((await owner.locator("#requests .reply").textContent()).match(/A long line/g).length, 3000);
  await owner.push("Approve");
  await poster.locator("#work-2").scrollIntoViewIfNeeded();
  await poster.sees(".diff .file", "NOTES");
  await poster.sees("#actions", "callboard apply");
  await poster.push("Mark as applied");
  await poster.sees("#actions", "Applied.");
  assert.doesNotMatch(ana.read("src/dates.py"), /fromiso/);

  await owner.goto("/agents");
  await owner.getByRole("link", { name: "New agent" }).waitFor();
  await owner.getByLabel("Consent for bo").selectOption("allow");
  await owner.getByLabel("The most tokens a day for bo").fill("50,000");
  await owner.push("Save for bo");
  await owner.sees("#notice", "Saved for bo");
  assert.match(JSON.stringify(await ana.ask("consent", "list")), /bo.*"allow".*50000/);
  await audit(owner, "agents-shared");
  await Promise.all([poster.leave(), owner.leave()]);
});

test("`ui` shows a shared board, with the member's own project", async (t) => {
  const { ana, bo } = await sharedBoard(t);
  await ana.ask("run", "Fix the date parser");
  const page = await bo.ui(t);
  await page.getByRole("link", { name: "Fix the date parser" }).click();
  await page.push("Apply to my files");
  await page.sees("#notice", "Applied to 1 file");
  assert.match(bo.read("src/dates.py"), /fromiso/);
  assert.equal(await page.getByText("Reject…").count(), 0);
  await page.leave();
});

test("a lost connection is shown, and the page carries on when it is back", async (t) => {
  const { ana, bo, server } = await sharedBoard(t);
  const page = await signIn(t, server.url, bo.env.CALLBOARD_TOKEN);
  await page.getByLabel("Task", { exact: true }).fill("a draft");
  await stop(server.child);
  await page.sees("#connection", "The connection is lost");
  await audit(page, "lost");
  await ana.start("serve", "--listen", new URL(server.url).host);
  await ana.ask("post", "Posted while it was away");
  await page.sees("#column-open", "Posted while it was away");
  await page.locator("#connection").waitFor({ state: "hidden" });
  assert.equal(await page.getByLabel("Task", { exact: true }).inputValue(), "a draft");
  page.forgive(/net::ERR/);
  await page.leave();
});

test("a wrong token is told, the script cannot read the cookie, and all works without it", async (t) => {
  const { server } = await sharedBoard(t);
  const page = await browse(t, server.url);
  await page.getByLabel("Your token").fill("wrong");
  await page.push("Sign in");
  await page.sees("[role=alert]", "The token is unknown");
  page.forgive(/status of 401/);
  await audit(page, "sign-in");
  await page.getByLabel("Your token").fill(server.token);
  await page.push("Sign in");
  await page.push("Switch between light and dark");
  await page.reload();
  assert.deepEqual(await page.evaluate("[document.cookie, document.documentElement.dataset.theme]"), ["callboard_theme=dark", "dark"]);
  await page.leave();

  const plain = await signIn(t, server.url, server.token, { javaScriptEnabled: false });
  await plain.getByLabel("Task", { exact: true }).fill("Fix the date parser");
  await plain.push("Post task");
  await plain.getByLabel("Your reply").fill("And quickly");
  await plain.push("Send reply");
  await plain.sees("#reply-1", "And quickly");
  await plain.push("Cancel");
  await plain.sees("#status", "cancelled");
  await plain.push("Sign out");
  await plain.sees("h1", "Sign in");
  await plain.leave();
});

test("a draft outlasts a look at other pages, until it is sent", async (t) => {
  const shop = new Project(t);
  const { id } = await shop.ask("run", "Fix the date parser");
  const page = await shop.ui(t);
  const [task, reply] = [page.getByLabel("Task", { exact: true }), page.getByLabel("Your reply")];
  await task.fill("Where are dates parsed?");
  await page.locator(".compose [name=way]").selectOption("post");
  await page.goto(`/tasks/${id}`);
  await reply.fill("Also week 53");
  await page.getByRole("link", { name: "Board" }).first().click();
  await page.waitForURL("/");
  assert.deepEqual([await task.inputValue(), await page.locator(".compose [name=way]").inputValue()], ["Where are dates parsed?", "post"]);
  await task.press("Control+Enter");
  await page.sees("h1", "Where are dates parsed?");
  await page.goto("/");
  assert.equal(await task.inputValue(), "");
  await page.goto(`/tasks/${id}`);
  assert.equal(await reply.inputValue(), "Also week 53");
  await page.leave();
});

test("a draft that was to run here is not posted after a look at another page", async (t) => {
  const { ana } = await sharedBoard(t);
  const page = await ana.ui(t);
  const way = page.locator(".compose [name=way]");
  assert.equal(await way.inputValue(), "post");
  await way.selectOption("run");
  await page.getByLabel("Task", { exact: true }).fill("Keep this on my machine");
  await page.goto("/usher");
  await page.goto("/");
  assert.equal(await way.inputValue(), "run");
  await page.leave();
});
