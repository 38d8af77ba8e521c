// Every Node program of a check loads this first, through NODE_OPTIONS. It hooks the test runners and nothing else.
"use strict";

const fs = require("node:fs");
const Module = require("node:module");

/** The shim for `node` takes itself off PATH. A script that npm starts may set NODE_OPTIONS, and needs it again. */
function restoreShim() {
  const folder = process.env.CALLBOARD_NODE_SHIM;
  delete process.env.CALLBOARD_NODE_SHIM;
  if (folder) process.env.PATH = `${folder}:${process.env.PATH}`;
}

function mainFile() {
  try {
    return fs.realpathSync(process.argv[1]);
  } catch {
    return "";
  }
}

/** Jest and Mocha are hooked as they are loaded, since other programs start them too. */
function watchModules() {
  /** @type {any} */
  const loader = Module;
  const load = loader._load;
  loader._load = function (/** @type {string} */ request, /** @type {any} */ parent) {
    const loaded = load.apply(this, arguments);
    if (request === "jest-config" && /\/@jest\/core\//.test(parent?.filename)) {
      return require("./jest.cjs").hook(loaded);
    }
    if (/\/mocha(\.c?js)?$/.test(request) && /\/mocha\/lib\/cli\/run\.c?js$/.test(parent?.filename)) {
      require("./mocha.cjs").hook(loaded);
    }
    return loaded;
  };
}

function install() {
  restoreShim();
  if (!process.env.CALLBOARD_PROBE && !process.env.CALLBOARD_NODE_TEST) return;
  if (!require("node:worker_threads").isMainThread) return;
  const main = mainFile();
  if (require("./node-test.cjs").hook(main) || !process.env.CALLBOARD_PROBE) return;
  if (main.endsWith("/vitest/vitest.mjs")) require("./vitest.cjs").hook(main);
  else watchModules();
}

install();
