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
        import(pathToFileURL(file).href).then(hookClass, () => {});
        return;
      }
    }
  }
}

/** @param {Record<string, any>} exported */
function hookClass(exported) {
  const prototype = Object.values(exported).find((value) => value?.name === "Vitest")?.prototype;
  const run = prototype?.start;
  if (!run) return;
  prototype.start = async function (/** @type {unknown[]} */ ...values) {
    const journal = this.mode === "benchmark" ? null : start("Vitest");
    if (journal) steer(this, journal);
    return run.apply(this, values);
  };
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
