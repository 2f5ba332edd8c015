// `.ci/run` installs ESLint in target/node, and points NODE_PATH there.
module.exports = [
  require("@eslint/js").configs.recommended,
  { languageOptions: { globals: require("globals").node } },
];
