const globals = require("globals");

module.exports = [
  { ignores: ["target/", "fuzz/target/"] },
  require("@eslint/js").configs.recommended,
  { ignores: ["crates/server/assets/*"], languageOptions: { sourceType: "commonjs", globals: globals.node } },
  { files: ["crates/server/assets/*.js"], languageOptions: { sourceType: "module", globals: globals.browser } },
];
