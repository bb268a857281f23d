// Rules for the scripts outside jobs/typescript, which lends its packages.
const { createRequire } = require("node:module");

const borrow = createRequire(require.resolve("../jobs/typescript/package.json"));
const { defineConfig } = borrow("eslint/config");
const js = borrow("@eslint/js");
const ts = borrow("typescript-eslint");

const globals = (names) => Object.fromEntries(names.map((name) => [name, "readonly"]));

// What Node and browsers share is what this Node has; the rest is in TypeScript's DOM library.
const node = globals([...Object.getOwnPropertyNames(globalThis), "require", "module", "__dirname"]);
const dom = require("node:fs").readFileSync(borrow.resolve("typescript/lib/lib.dom.d.ts"), "utf8");
const browser = globals([...dom.matchAll(/^declare (?:var|const|function) (\w+)/gm)].map((match) => match[1]));

module.exports = defineConfig(
  js.configs.recommended,
  { files: ["**/*.{ts,mts,cts}"], extends: [ts.configs.strict] },
  { files: ["worker/console/**"], languageOptions: { globals: { ...browser, uPlot: "readonly" } } },
  { ignores: ["worker/console/**"], languageOptions: { globals: node } },
);
