// A real binary on a real project, in the system's Chromium.

const assert = require("node:assert/strict");
const { execFile, execFileSync, spawn } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { promisify } = require("node:util");
const axe = require("axe-core");
const { chromium } = require("playwright-core");

const ROOT = path.join(__dirname, "../..");
const BINARY = process.env.CALLBOARD ?? path.join(ROOT, "target/debug/callboard");
const WIDE = { width: 1360, height: 860 };
const NARROW = { width: 375, height: 740 };

/** A copy of a project, in a repository, with a home folder and a PATH of its own. `t.after` clears it up. */
class Project {
  constructor(t, from = path.join(__dirname, "shop"), user = "ana") {
    const folder = fs.mkdtempSync(path.join(os.tmpdir(), "callboard-browser-"));
    this.dir = path.join(folder, path.basename(from));
    this.env = { HOME: path.join(folder, "home"), PATH: "/usr/bin:/bin", USER: user, HF_HUB_OFFLINE: "1" };
    this.children = [];
    fs.mkdirSync(this.env.HOME);
    fs.cpSync(from, this.dir, { recursive: true, filter: (file) => path.basename(file) !== ".callboard" });
    if (!fs.existsSync(path.join(this.dir, ".git"))) {
      const git = "git init -q && git add -A && git -c user.name=Ana -c user.email=ana@example.com commit -qm start";
      execFileSync("sh", ["-c", git], { cwd: this.dir, env: this.env });
    }
    t.after(async () => {
      this.hold(false);
      for (const child of this.children.reverse()) await stop(child);
      fs.rmSync(folder, { recursive: true });
    });
  }

  read(file) {
    return fs.readFileSync(path.join(this.dir, file), "utf8");
  }

  write(file, text) {
    fs.writeFileSync(path.join(this.dir, file), text);
  }

  /** Stops the agents halfway, or lets them go on. */
  hold(isHeld = true) {
    const file = path.join(this.env.HOME, "hold");
    if (isHeld) fs.writeFileSync(file, "");
    else fs.rmSync(file, { force: true });
  }

  /** What a command prints, whether or not its work is achieved. */
  async ask(...args) {
    const options = { cwd: this.dir, env: this.env, maxBuffer: 1 << 28 };
    const ran = await promisify(execFile)(BINARY, [...args, "--json"], options).catch((ran) => ran);
    assert.ok([undefined, 1].includes(ran.code), ran.stderr);
    return JSON.parse(ran.stdout);
  }

  spawn(...args) {
    const child = spawn(BINARY, [...args, "--json"], { cwd: this.dir, env: this.env, stdio: ["ignore", "pipe", "ignore"] });
    this.children.push(child);
    return child;
  }

  /** Starts `ui` or `serve`, and gives what it prints, with its process. */
  async start(...args) {
    const child = this.spawn(...args);
    const [printed] = await once(child.stdout, "data");
    return { ...JSON.parse(printed), child };
  }

  /** A page of `callboard ui`, signed in. */
  async ui(t, options) {
    const { url } = await this.start("ui", "--no-open", "--listen", "127.0.0.1:0");
    return browse(t, url, options);
  }
}

async function stop(child) {
  if (child.exitCode === null && child.signalCode === null) await Promise.all([once(child, "exit"), child.kill()]);
}

/** Opens `url` in a browser of its own. The test fails if anything is left in `page.errors`. */
async function browse(t, url, options = {}) {
  const browser = await chromium.launch({
    executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
    args: ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"],
  });
  const { origin } = new URL(url);
  const page = await browser.newPage({ viewport: WIDE, baseURL: origin, reducedMotion: "reduce", ...options });
  page.setDefaultTimeout(60_000);
  page.errors = [];
  page.on("console", (message) => message.type() === "error" && page.errors.push(message.text()));
  page.on("pageerror", (error) => page.errors.push(error.message));
  page.on("request", (request) => request.url().startsWith(origin) || page.errors.push(`asked for ${request.url()}`));
  /** Takes out the errors that a test has brought about on purpose. */
  page.forgive = (pattern) => (page.errors = page.errors.filter((error) => !pattern.test(error)));
  /** Waits for something in `selector` that has this text. */
  page.sees = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
  page.push = (name) => page.getByRole("button", { name, exact: true }).first().click();
  // The page goes before its server does, or it would complain of that.
  page.leave = async () => {
    const errors = [...page.errors];
    await browser.close();
    assert.deepEqual(errors, []);
  };
  t.after(() => browser.close());
  await page.goto(url);
  return page;
}

async function signIn(t, url, token, options) {
  const page = await browse(t, url, options);
  await page.getByLabel("Your token").fill(token);
  await page.keyboard.press("Enter");
  await page.sees("nav", "Board");
  return page;
}

/**
 * Holds the page as it is to axe-core's rules, wide in the light and narrow in the dark, where it must not scroll
 * sideways. With SCREENSHOTS set to a folder, it is saved there as well.
 */
async function audit(page, name) {
  await page.evaluate(axe.source);
  for (const [viewport, colorScheme] of [[NARROW, "dark"], [WIDE, "light"]]) {
    await page.setViewportSize(viewport);
    await page.emulateMedia({ colorScheme });
    if (process.env.SCREENSHOTS) {
      await page.evaluate("scrollTo(0, 0)");
      await page.screenshot({ path: path.join(process.env.SCREENSHOTS, `${name}-${colorScheme}.png`), fullPage: true });
    }
    const { violations } = await page.evaluate("axe.run()");
    const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
    const found = serious.flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => [id, html, failureSummary]));
    assert.deepEqual(found, [], `${name}, ${colorScheme}`);
    assert.equal(await page.evaluate("document.documentElement.scrollWidth"), viewport.width, `${name} overflows`);
  }
}

module.exports = { Project, ROOT, audit, browse, signIn, stop };
