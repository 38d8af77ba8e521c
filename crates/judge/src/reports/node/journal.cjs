// Writes one runner's events for `events.rs` to read, and knows which tests are selected.
"use strict";

// Tests may replace the module's functions, so these are taken before any test runs.
const { openSync, readdirSync, readFileSync, writeSync } = require("node:fs");
const path = require("node:path");
const { stringify } = JSON;

const VARIABLE = "CALLBOARD_PROBE";
const MAX_TEXT = 16384;

/**
 * @typedef {"passed" | "failed" | "skipped" | "known_failure"} Status
 * @typedef {"shared" | "of_suite"} Isolation Whether all test files share one process, or each has its own.
 * @typedef {{checkout: string, results: string, only: {name: string, suite: string}[] | null}} Settings
 */

class Journal {
  /**
   * @param {string} runner
   * @param {Isolation} isolation
   * @param {string} settingsFile
   */
  constructor(runner, isolation, settingsFile) {
    this.settingsFile = settingsFile;
    /** @type {Settings} */
    this.settings = JSON.parse(readFileSync(settingsFile, "utf8"));
    this.fd = createRun(this.settings.results);
    this.hasResults = false;
    this.closed = false;
    writeSync(this.fd, `events\n${runner}\n${isolation}\n`);
  }

  /** @param {string} file */
  suite(file) {
    return path.relative(this.settings.checkout, file);
  }

  /** @param {string} file */
  selectsFile(file) {
    const suite = this.suite(file);
    return this.settings.only?.some((test) => test.suite === suite) ?? true;
  }

  /** The files of the selected tests. */
  selectedFiles() {
    return [...new Set(this.settings.only?.map((test) => path.resolve(this.settings.checkout, test.suite)))];
  }

  /** A pattern for the selected tests' titles, joined as Jest, Vitest or Mocha joins them. */
  titlePattern() {
    const patterns = (this.settings.only ?? [])
      .filter((test) => test.name.startsWith(test.suite) && test.name.includes(" > "))
      .map((test) =>
        escape(test.name.slice(test.name.indexOf(" > ", test.suite.length) + 3))
          .replace(/ > /g, "(?: > | )*")
          .replace(/<(checkout|tmp|address|cut)>/g, "[^]*"),
      );
    return `(?:${patterns.join("|")})(?: #\\d+)?$`;
  }

  /**
   * @param {{file: string, project?: string, titles: string[], status: Status, output: string}} test
   */
  test({ file, project, titles, status, output }) {
    const suite = this.suite(file);
    this.write({
      event: "test",
      name: [project ? `${suite} [${project}]` : suite, ...titles].join(" > "),
      status,
      suite,
      file: suite,
      declared_as: titles[titles.length - 1] ?? "",
      output,
    });
  }

  /**
   * @param {string} file
   * @param {string} error
   */
  unloaded(file, error) {
    this.write({ event: "unloaded", suite: this.suite(file), error });
  }

  /** @param {Record<string, string>} event */
  write(event) {
    if (this.closed) return;
    this.hasResults = true;
    writeSync(this.fd, stringify(event, (_, value) => (typeof value === "string" ? clip(value) : value)) + "\n");
  }

  /**
   * With no last event, the results count as cut short.
   * @param {"end" | "no_run" | null} event
   */
  close(event = "end") {
    if (event) this.write({ event });
    this.closed = true;
  }

  /**
   * Calls `listener` after the program's own listeners for its exit, which may still change the exit code.
   * A narrowed run then exits with 0, so that the command goes on to its next runner.
   * @param {(failed: boolean) => void} listener
   */
  onExit(listener, keepCode = false) {
    /** @type {any} */
    const emitter = process;
    const emit = emitter.emit;
    emitter.emit = (/** @type {string} */ event, /** @type {unknown[]} */ ...values) => {
      const returned = emit.call(process, event, ...values);
      if (event === "exit") {
        listener(Number(process.exitCode ?? values[0] ?? 0) !== 0);
        if (this.settings.only && !keepCode) process.exitCode = 0;
      }
      return returned;
    };
  }

  /** A runner that fails before it has any result, as over a bad setting, has not been cut short. */
  endOnEarlyFailure() {
    this.onExit((failed) => this.close(failed && !this.hasResults ? "end" : null));
  }
}

/**
 * Creates the next free N.run.
 * @param {string} results
 */
function createRun(results) {
  for (let number = readdirSync(results).length; ; number++) {
    try {
      return openSync(path.join(results, `${number}.run`), "wx");
    } catch (error) {
      if (/** @type {{code?: string}} */ (error).code !== "EEXIST") throw error;
    }
  }
}

/**
 * Unsets the variable, so a runner that a test starts gets no journal. Nor does one that cannot write its results.
 * @param {string} runner
 * @param {Isolation} isolation
 */
function start(runner, isolation, settingsFile = process.env[VARIABLE]) {
  if (!settingsFile) return null;
  try {
    const journal = new Journal(runner, isolation, settingsFile);
    delete process.env[VARIABLE];
    return journal;
  } catch {
    return null;
  }
}

/**
 * Also replaces halves of surrogate pairs, which are no valid text.
 * @param {string} text
 */
function clip(text) {
  const half = MAX_TEXT / 2;
  return Buffer.from(text.length > MAX_TEXT ? `${text.slice(0, half)}\n...\n${text.slice(-half)}` : text).toString();
}

/** @param {string} text */
function escape(text) {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

/** @param {any} error */
function errorText(error) {
  const message = String(error?.message ?? error);
  const stack = String(error?.stack ?? "");
  return [stack.includes(message) ? "" : message, error?.diff, stack].filter(Boolean).join("\n");
}

module.exports = { Journal, start, escape, errorText };
