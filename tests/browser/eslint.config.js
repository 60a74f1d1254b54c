// Run from the repository root, through `npm run lint`.
import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["static/vendor/", "**/node_modules/"] },
  js.configs.recommended,
  { rules: { eqeqeq: ["error", "smart"], "no-var": "error", "prefer-const": "error", "no-eval": "error", "no-implied-eval": "error" } },
  { files: ["static/**/*.js"], languageOptions: { globals: globals.browser } },
  // Tests hold functions that run in the page too.
  { files: ["tests/browser/**/*.js", "benches/**/*.js"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
