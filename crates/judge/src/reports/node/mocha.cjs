// Listens to Mocha's runner beside the user's reporter, since Mocha takes only one.
"use strict";

const path = require("node:path");
const { start, errorText } = require("./journal.cjs");

/** @typedef {import("./journal.cjs").Journal} Journal */

/** @param {any} Mocha */
function hook(Mocha) {
  if (!Mocha.prototype?.run) return;
  const { loadFilesAsync, run } = Mocha.prototype;
  /** @type {Map<unknown, Journal | null>} */
  const journals = new Map();
  const journalOf = (/** @type {any} */ mocha) => {
    if (!journals.has(mocha)) journals.set(mocha, begin(mocha));
    return journals.get(mocha);
  };

  Mocha.prototype.loadFilesAsync = async function (/** @type {unknown[]} */ ...values) {
    const journal = journalOf(this);
    let loading = "";
    this.suite.on("pre-require", (/** @type {unknown} */ _, /** @type {string} */ file) => (loading = file));
    try {
      return await loadFilesAsync.apply(this, values);
    } catch (error) {
      journal?.unloaded(loading, errorText(error));
      journal?.close();
      throw error;
    }
  };
  Mocha.prototype.run = function (/** @type {unknown[]} */ ...values) {
    const journal = journalOf(this);
    if (journal) stopBailing(this.suite);
    const runner = run.apply(this, values);
    if (journal) listen(runner, journal);
    return runner;
  };
}

/**
 * All files are loaded in a narrowed run too, since any of them may declare hooks for the others.
 * @param {any} mocha
 */
function begin(mocha) {
  const journal = mocha.options.dryRun ? null : start("Mocha", "shared");
  if (!journal) return null;
  journal.endOnEarlyFailure();
  mocha.options.bail = false;
  if (journal.settings.only && !mocha.options.grep && !mocha.options.invert) {
    mocha.options.grep = new RegExp(journal.titlePattern());
  }
  return journal;
}

/** @param {any} suite */
function stopBailing(suite) {
  suite.bail(false);
  suite.suites.forEach(stopBailing);
}

/**
 * @param {any} runner
 * @param {Journal} journal
 */
function listen(runner, journal) {
  /** @param {import("./journal.cjs").Status} status */
  const record = (status) => (/** @type {any} */ test, /** @type {unknown} */ error) => {
    const file = path.resolve(test.file ?? test.parent?.file ?? "");
    const output = error ? errorText(error) : "";
    if (status === "failed" && test.type !== "test") journal.unloaded(file, output);
    else journal.test({ file, titles: test.titlePath(), status, output });
  };
  runner.on("pass", record("passed"));
  runner.on("fail", record("failed"));
  runner.on("pending", record("skipped"));
  runner.on("end", () => journal.close());
}

module.exports = { hook };
