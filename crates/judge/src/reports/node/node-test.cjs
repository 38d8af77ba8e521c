// Listens to the events of Node's own test runner. A second `--test-reporter` would clash with the user's.
//
// `node --test` starts a process for each file. That process records its own tests, since only it knows whether they
// all ran. The parent records the files that failed as a whole.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { start, errorText } = require("./journal.cjs");

/** @typedef {import("./journal.cjs").Journal} Journal */

/** The parent's id and its settings file, for its children. */
const PARENT = "CALLBOARD_NODE_TEST";

/**
 * Says whether this process belongs to Node's test runner.
 * @param {string} main
 */
function hook(main) {
  const [, parent, settingsFile] = /^(\d+) (.*)$/s.exec(process.env[PARENT] ?? "") ?? [];
  delete process.env[PARENT];
  if (process.env.NODE_TEST_CONTEXT) {
    const journal = Number(parent) === process.ppid ? start(`node --test in ${main}`, "of_suite", settingsFile) : null;
    if (journal) followFile(journal, main);
  } else if (process.execArgv.includes("--test")) {
    const journal = start("node --test", "of_suite");
    if (journal) followParent(journal);
  } else if (importsRunner(main)) {
    const journal = start(`node:test in ${main}`, "of_suite");
    if (journal) followFile(journal, main);
  } else {
    return false;
  }
  return true;
}

/** @param {string} file */
function importsRunner(file) {
  try {
    if (file.includes("/node_modules/")) return false;
    return /(from|require\(|import\()\s*["']node:test["']/.test(fs.readFileSync(file, "utf8"));
  } catch {
    return false;
  }
}

/**
 * Node hands its stream of events only to reporters, so it is recognised by the first event that it emits.
 * @param {(type: string, data: any) => void} listener
 */
function onEvents(listener) {
  /** @type {any} */
  const readable = require("node:stream").Readable.prototype;
  /** @type {unknown} */
  let stream;
  readable.emit = function (/** @type {unknown} */ type, /** @type {unknown} */ data) {
    if (typeof type === "string" && type.startsWith("test:") && this.constructor.name === "TestsStream") {
      stream ??= this;
      if (stream === this) listener(type, data);
    }
    return Object.getPrototypeOf(readable).emit.apply(this, arguments);
  };
}

/** Turns events into results. Tests start in the order of their source, each before those inside it. */
class Recorder {
  /** @param {Journal} journal */
  constructor(journal) {
    this.journal = journal;
    /** @type {string[]} */
    this.titles = [];
  }

  /**
   * @param {string} type
   * @param {any} data
   * @param {string} file
   */
  hear(type, data, file) {
    if (type === "test:start") this.titles.splice(data.nesting, Infinity, data.name);
    if (type !== "test:pass" && type !== "test:fail") return;
    const error = data.details?.error;
    const output = error ? errorText(error.cause ?? error) : "";
    if (data.details?.type === "suite") {
      if (error && error.failureType !== "subtestsFailed" && !data.todo) this.journal.unloaded(file, output);
    } else if (!isFile(data)) {
      const titles = [...this.titles.slice(0, data.nesting), data.name];
      const outcome = type === "test:fail" ? "failed" : data.skip !== undefined ? "skipped" : "passed";
      const status = data.todo !== undefined || data.expectFailure ? "known_failure" : outcome;
      this.journal.test({ file, titles, status, output });
    }
  }
}

/**
 * Node reports a file as one test when it reported none of its own.
 * @param {any} data
 */
function isFile(data) {
  return data.nesting === 0 && (data.file ? path.resolve(data.name) === data.file : path.isAbsolute(data.name));
}

/** @param {Journal} journal */
function followParent(journal) {
  process.env[PARENT] = `${process.pid} ${journal.settingsFile}`;
  const options = [...process.execArgv, process.env.NODE_OPTIONS].join(" ");
  const recorder = /test-isolation[= ]none/.test(options) ? new Recorder(journal) : null;
  /** @type {Map<string, string>} */
  const printed = new Map();
  let ended = false;
  onEvents((type, data) => {
    recorder?.hear(type, data, data.file ?? "");
    if (type === "test:stderr") {
      const file = path.resolve(data.file);
      printed.set(file, ((printed.get(file) ?? "") + data.message).slice(-16384));
    } else if (type === "test:fail" && isFile(data)) {
      const file = path.resolve(data.name);
      journal.unloaded(file, printed.get(file) ?? errorText(data.details?.error));
    }
    ended ||= type === "test:plan" && data.nesting === 0;
  });
  journal.onExit((failed) => journal.close(ended || failed ? "end" : null));
}

/**
 * @param {Journal} journal
 * @param {string} main
 */
function followFile(journal, main) {
  const isChild = Boolean(process.env.NODE_TEST_CONTEXT);
  if (isChild && !journal.selectsFile(main)) {
    journal.close();
    process.exit(0);
  }
  const recorder = new Recorder(journal);
  const usesRunner = importsRunner(main);
  let queued = 0;
  let finished = 0;
  let ended = false;
  // A script that calls `run()` hears of the tests of other files.
  let runsFiles = false;
  let thrown = "";
  onEvents((type, data) => {
    runsFiles ||= type === "test:enqueue" && isFile(data);
    recorder.hear(type, data, runsFiles ? (data.file ?? main) : main);
    if (type === "test:fail" && isFile(data)) journal.unloaded(data.file ?? main, errorText(data.details?.error));
    if (type === "test:enqueue") queued++;
    if (type === "test:pass" || type === "test:fail") finished++;
    ended ||= type === "test:plan" && data.nesting === 0;
  });
  process.on("beforeExit", () => (ended = true));
  process.on("uncaughtExceptionMonitor", (/** @type {unknown} */ error) => (thrown ||= errorText(error)));
  const close = (/** @type {boolean} */ failed) => {
    const complete = ended || (queued > 0 ? finished >= queued : !usesRunner);
    if (failed && !isChild && (!complete || finished === 0)) journal.unloaded(main, thrown);
    journal.close(complete || failed ? "end" : null);
  };
  // A child keeps its exit code in a narrowed run too, since that tells the parent that the file failed.
  journal.onExit(close, isChild);
}

module.exports = { hook };
