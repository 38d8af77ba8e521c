const assert = require("node:assert/strict");
const fs = require("node:fs");
const path = require("node:path");
const { test } = require("node:test");
const { Project, ROOT, audit } = require("./support");

test("a task goes through a question, an answer, comments on lines and an edit by hand to one applied result", async (t) => {
  const shop = new Project(t);
  const page = await shop.ui(t);
  // A diff is fetched only when it nears the screen.
  const readsWork = (attempt) => page.locator(`#work-${attempt}`).scrollIntoViewIfNeeded();
  const picture = path.join(ROOT, "docs/images/dashboard.png");
  await page.getByLabel("Task", { exact: true }).fill("Fix the date parser, but ask me first");
  await page.getByLabel("Attach files").setInputFiles(picture);
  await page.push("Start task");
  await page.sees("#question", "backend on large asksShould <b>weeks</b> start on `Monday`?");
  await page.locator("#asked img").evaluate((image) => image.decode());
  await audit(page, "question");
  await page.goto("/");
  await page.sees("#column-needs_answer", "Should <b>weeks</b>");
  await page.goto("/needs-you");
  await page.sees("#questions", "Should <b>weeks</b>");
  await audit(page, "needs-answer");

  await page.getByRole("link", { name: "Answer" }).click();
  await page.sees("#budget", "$19.69");
  await page.push("Send answer");
  await page.sees("#complaint", "The reply is empty");
  await page.getByLabel("Your reply").fill("Yes, as ISO says");
  const attach = (name, buffer) => page.getByLabel("Attach files").setInputFiles({ name, buffer, mimeType: "text/plain" });
  await attach("huge.log", Buffer.alloc(9 << 20));
  await page.push("Send answer");
  await page.sees("#complaint", "huge.log is larger than 5 MiB");
  page.forgive(/status of 400/);
  await page.push("Remove huge.log");
  await attach("weeks.log", Buffer.from("2026-W05-3"));
  await page.getByLabel("Your reply").press("Control+Enter");
  await page.sees("#reply-1", /Yes, as ISO says.*weeks\.log/s);
  await page.sees("#status", "done");

  await readsWork(2);
  await page.locator(".row.new", { hasText: "An ISO week" }).hover();
  await page.push("Add a comment on src/dates.py, line 8");
  await page.keyboard.type("Name the standard");
  await page.getByLabel("Your reply").fill("Nearly there");
  // Another turn replaces the diff, and the draft is still there after it.
  const { id } = await shop.ask("reply", "last", "Also add a note");
  await readsWork(3);
  await page.sees("#diff-3 .file", "NOTES");
  assert.equal(await page.getByLabel("Your comment on src/dates.py, line 8").inputValue(), "Name the standard");
  await page.getByRole("link", { name: "Last turn" }).click();
  await page.sees("#diff-3-turn .file", "NOTES");
  assert.equal(await page.locator(".diff .file").count(), 1);
  await page.locator("#diff-3-turn").focus();
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await page.keyboard.type("Keep this");
  await page.getByRole("link", { name: "All changes" }).click();
  await page.sees("#diff-3 ins", "fromisocalendar");
  assert.equal(await page.locator("#diff-3 .comment textarea").inputValue(), "Keep this");
  await audit(page, "commenting");
  await page.push("Send reply");
  await readsWork(4);
  await page.sees("#diff-4 ins", "ISO 8601");
  const { replies, attempts } = await shop.ask("show", id);
  assert.equal(attempts[3].continues, 3);
  assert.equal(
    replies[2].text,
    "Nearly there\n\nComments on the diff of attempt 2:\n\nsrc/dates.py, line 8:\n> # An ISO week, such as 2026-W05-3.\nName the standard" +
      "\n\nComments on the diff of attempt 3:\n\nNOTES, line 1:\n> Weeks start on Monday.\nKeep this",
  );
  assert.equal(await page.locator("#comments li").count(), 0);

  await page.getByLabel("Your reply").fill("Leave it as it is");
  await page.push("Send reply");
  await page.sees("#setback", "Attempt 5 gave no new result, so attempt 4 stands");

  fs.appendFileSync(path.join((await shop.ask("open", id)).path, "NOTES"), "Edited by hand.\n");
  await page.reload();
  await page.push("Take in my edits");
  await page.sees("#attempt-6", /ana, by hand.*passed/s);
  await page.push("Apply to my files");
  await page.sees("#actions", "Applied.");
  assert.equal(await page.locator("#edits").count(), 0);
  assert.match(shop.read("src/dates.py"), /ISO 8601/);
  assert.equal(shop.read("NOTES"), "Weeks start on Monday.\nEdited by hand.\n");

  await page.goto("/");
  await page.getByLabel("Task", { exact: true }).fill("Where does the date parser live?");
  await page.getByLabel("How it is to be done").selectOption("ask");
  await page.sees("#forecast", "The agent only reads");
  await page.push("Ask");
  await page.sees("#work .answer", "In src/dates.py.");
  assert.equal(await page.locator("#evidence").count(), 0);
  await page.leave();
});
