// Access ends when it is taken away.

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { test } = require("node:test");
const { Project, browse, sharedBoard, signIn, stop } = require("./support");

const draft = (page) => page.getByLabel("Task", { exact: true });

test("signing out empties the other tabs, and the next member finds no draft", async (t) => {
  const { ana, bo, server } = await sharedBoard(t);
  await ana.ask("post", "A private matter");
  const page = await signIn(t, server.url, bo.env.CALLBOARD_TOKEN);
  const other = await page.context().newPage();
  await other.route("**/wait?*", () => {});
  await other.goto("/");
  await draft(other).fill("bo's other draft");
  await draft(page).fill("bo's draft");
  await page.getByRole("link", { name: "A private matter" }).click();
  await page.push("Sign out");
  await other.getByLabel("Your token").waitFor();
  assert.doesNotMatch(await other.content(), /private matter|draft/);

  await page.getByLabel("Your token").fill(server.token);
  await page.push("Sign in");
  await page.sees(".me", "ana");
  await page.evaluate("history.go(-3)");
  await page.waitForFunction(`history.state?.member === "ana" && navigation.currentEntry.index === 1`);
  await page.waitForFunction(`document.querySelector(".compose textarea").value === ""`);
  page.forgive(/status of 401/);
  await page.leave();
});

test("a revoked member's tab is emptied, and they can still sign out", async (t) => {
  const { ana, bo, server } = await sharedBoard(t);
  const { id } = await ana.ask("run", "Fix the date parser");
  const page = await signIn(t, server.url, bo.env.CALLBOARD_TOKEN);
  const other = await page.context().newPage();
  await other.route("**/wait?*", () => {});
  await other.route("**/assets/*/main.js", (route) => route.abort());
  await other.goto("/");
  await page.goto(`/tasks/${id}`);
  await page.sees(".diff ins", "fromisocalendar");
  await ana.ask("member", "revoke", "bo");
  await page.getByLabel("Your token").waitFor();
  assert.doesNotMatch(await page.content(), /date parser|fromiso/);

  await other.getByRole("button", { name: "Sign out" }).click();
  await other.getByLabel("Your token").waitFor();
  assert.deepEqual(await page.context().cookies(), []);
  page.forgive(/status of 401/);
  await page.leave();
});

test("`ui` says what to do once its token is replaced", async (t) => {
  const { ana, bo } = await sharedBoard(t);
  const { url } = await bo.start("ui", "--no-open", "--listen", "127.0.0.1:0");
  const page = await browse(t, url);
  await page.sees(".me", "bo");
  await ana.ask("member", "token", "bo");
  await page.goto(url);
  await page.sees("[role=alert]", /has been replaced or revoked.*CALLBOARD_TOKEN/s);
  page.forgive(/status of 401/);
  await page.leave();
});

test("a cookie is of no use to another user of the machine", { skip: process.getuid() !== 0 }, async (t) => {
  const { server } = await sharedBoard(t);
  const refusals = [[await new Project(t).ui(t), "403"], [await signIn(t, server.url, server.token), "401"]];
  for (const [page, refusal] of refusals) {
    const [{ name, value }] = await page.context().cookies();
    const address = new URL("/needs-you", page.url()).href;
    const args = ["--silent", "--output", "/dev/null", "--write-out", "%{http_code}", "--cookie", `${name}=${value}`, address];
    const statusFor = (uid) => execFileSync("curl", args, { uid, cwd: "/", env: { PATH: "/usr/bin:/bin" }, encoding: "utf8" });
    assert.deepEqual([statusFor(0), statusFor(65534)], ["200", refusal]);
    await page.leave();
  }
});

test("a draft outlasts a restart of `ui`", async (t) => {
  const shop = new Project(t);
  const { url, child } = await shop.start("ui", "--no-open", "--listen", "127.0.0.1:0");
  const page = await browse(t, url);
  await draft(page).fill("a draft");
  await stop(child);
  const again = await shop.start("ui", "--no-open", "--listen", new URL(url).host);
  await page.sees("#connection", "open the link that it has printed");
  await (await page.context().newPage()).goto(again.url);
  await page.locator("#connection").waitFor({ state: "hidden" });
  assert.equal(await draft(page).inputValue(), "a draft");
  page.forgive(/net::ERR|status of 403/);
  await page.leave();
});
