// Adds a reporter to Vitest as it starts its run. `--reporter` would replace the user's own.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { start, errorText } = require("./journal.cjs");

/** @typedef {import("./journal.cjs").Journal} Journal */

/**
 * Vitest's package does not export its main class, so it is taken from the bundled file that defines it. The command
 * imports the same file, and still has its settings to read before it calls the class.
 * @param {string} main
 */
function hook(main) {
  for (const folder of ["dist/chunks", "dist/vendor"].map((name) => path.join(path.dirname(main), name))) {
    for (const name of fs.existsSync(folder) ? fs.readdirSync(folder) : []) {
      const file = path.join(folder, name);
      if (name.endsWith(".js") && /^(class Vitest|var Vitest = class) \{/m.test(fs.readFileSync(file, "utf8"))) {
        // If it cannot be imported, the command itself will say so.
        import(pathToFileURL(file).href)
          .then((exported) => hookClass(exported, main))
          .catch(() => {});
        return;
      }
    }
  }
}

/**
 * @param {Record<string, any>} exported
 * @param {string} main
 */
async function hookClass(exported, main) {
  const prototype = Object.values(exported).find((value) => value?.name === "Vitest")?.prototype;
  if (prototype?.start) {
    const run = prototype.start;
    prototype.start = function (/** @type {unknown[]} */ ...values) {
      begin(this);
      return run.apply(this, values);
    };
    return;
  }
  // Before version 3 that file keeps the class to itself, but each built-in reporter is handed the instance.
  const reporters = await import(pathToFileURL(path.join(path.dirname(main), "dist/reporters.js")).href);
  for (const reporter of Object.values(reporters)) {
    const onInit = reporter?.prototype?.onInit;
    if (!onInit) continue;
    reporter.prototype.onInit = function (/** @type {unknown} */ vitest) {
      begin(vitest);
      return onInit.call(this, vitest);
    };
  }
}

/** @param {any} vitest */
function begin(vitest) {
  const journal = vitest.mode === "benchmark" ? null : start("Vitest", "of_suite");
  if (journal) steer(vitest, journal);
}

/**
 * @param {any} vitest
 * @param {Journal} journal
 */
function steer(vitest, journal) {
  journal.endOnEarlyFailure();
  for (const { config } of [vitest, ...vitest.projects]) {
    config.bail = 0;
    config.watch = false;
    if (journal.settings.only) config.testNamePattern ??= new RegExp(journal.titlePattern());
  }
  if (journal.settings.only) {
    const runFiles = vitest.runFiles;
    vitest.runFiles = (/** @type {any[]} */ files, /** @type {unknown[]} */ ...rest) => {
      const selected = files.filter((file) => journal.selectsFile(file.moduleId ?? file[1]));
      return runFiles.call(vitest, selected, ...rest);
    };
  }
  const recorded = new Set();
  const record = (/** @type {any} */ file) => {
    if (!recorded.has(file.id)) recordTask(journal, file, file, []);
    recorded.add(file.id);
  };
  const finish = () => {
    vitest.state.getFiles().forEach(record);
    journal.close();
  };
  // Version 3 brought the first two, and version 4 dropped the last.
  vitest.reporters.push({
    onTestModuleEnd: (/** @type {any} */ module) => module.task && record(module.task),
    onTestRunEnd: finish,
    onFinished: finish,
  });
}

/**
 * @param {Journal} journal
 * @param {any} file
 * @param {any} task
 * @param {string[]} titles
 */
function recordTask(journal, file, task, titles) {
  const output = (task.result?.errors ?? []).map(errorText).join("\n");
  if (task.tasks) {
    if (output) journal.unloaded(file.filepath, output);
    for (const child of task.tasks) recordTask(journal, file, child, [...titles, child.name]);
    return;
  }
  const status = statusOf(task);
  if (status) journal.test({ file: file.filepath, project: file.projectName, titles, status, output });
}

/**
 * A test that never finished has no status.
 * @param {any} task
 * @returns {import("./journal.cjs").Status | undefined}
 */
function statusOf(task) {
  switch (task.result?.state ?? task.mode) {
    case "pass":
      return task.fails ? "known_failure" : "passed";
    case "fail":
      return "failed";
    case "todo":
      return "known_failure";
    case "skip":
      return "skipped";
  }
}

module.exports = { hook };
