// Adds a reporter to Jest's settings once Jest has read them. `--reporters` would replace the user's own.
"use strict";

const { start, escape, errorText } = require("./journal.cjs");

/** @type {import("./journal.cjs").Journal | null} */
let journal = null;

/** @type {Record<string, import("./journal.cjs").Status>} */
const STATUSES = { passed: "passed", failed: "failed", todo: "known_failure" };

class Reporter {
  /**
   * @param {any} test
   * @param {any} result
   */
  onTestResult(test, result) {
    const file = result.testFilePath;
    const displayName = test.context?.config?.displayName;
    if (result.testExecError) journal?.unloaded(file, result.failureMessage || errorText(result.testExecError));
    for (const each of result.testResults) {
      journal?.test({
        file,
        project: displayName?.name ?? displayName,
        titles: [...each.ancestorTitles, each.title],
        status: each.failing && each.status === "passed" ? "known_failure" : (STATUSES[each.status] ?? "skipped"),
        output: each.failureMessages.join("\n"),
      });
    }
  }

  onRunComplete() {
    journal?.close();
  }

  getLastError() {}

  /**
   * Gives `jest-config` with our changes to what it reads.
   * @param {any} jestConfig
   */
  static hook(jestConfig) {
    const readConfigs = (/** @type {any} */ argv, /** @type {unknown[]} */ ...rest) => {
      const read = jestConfig.readConfigs(argv, ...rest);
      const started = argv.listTests || argv.showConfig || argv.clearCache ? null : start("Jest", "of_suite");
      if (!started) return read;
      journal = started;
      started.endOnEarlyFailure();
      return read.then ? read.then((/** @type {any} */ all) => steer(all, started)) : steer(read, started);
    };
    return Object.create(jestConfig, { readConfigs: { value: readConfigs, enumerable: true } });
  }
}

/**
 * @param {any} all
 * @param {import("./journal.cjs").Journal} journal
 */
function steer(all, journal) {
  const reporters = [...(all.globalConfig.reporters ?? [["default", {}]]), [__filename, {}]];
  const globalConfig = { ...all.globalConfig, reporters, bail: 0, watch: false, watchAll: false };
  let configs = all.configs;
  if (journal.settings.only) {
    globalConfig.passWithNoTests = true;
    globalConfig.testNamePattern ||= journal.titlePattern();
    const others = `^(?!(?:${journal.selectedFiles().map(escape).join("|")})$)`;
    configs = configs.map((/** @type {any} */ config) =>
      Object.freeze({ ...config, testPathIgnorePatterns: [...config.testPathIgnorePatterns, others] }),
    );
  }
  return { ...all, configs, globalConfig: Object.freeze(globalConfig) };
}

module.exports = Reporter;
