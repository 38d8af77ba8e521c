// For the benchmark's peer under bench/, which is the only JavaScript here.
module.exports = [
  { ignores: ["target/"] },
  require("@eslint/js").configs.recommended,
  { languageOptions: { sourceType: "commonjs", globals: require("globals").node } },
];
