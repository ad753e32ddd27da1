// Bundles the command line. Node spends about a millisecond on each file that it loads, so all that every command needs
// goes into one, and each `import()` into a chunk. esbuild would cut the common part into seventy.
import { chmodSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { build } from "rolldown";
import { viteDynamicImportVarsPlugin, viteImportGlobPlugin } from "rolldown/experimental";

const root = join(import.meta.dirname, "..");
const dir = join(root, "dist/lib/cli");

/** The packages that every command loads, and Parquet's, of whose fifty files little is used. */
const BUNDLED = [
  "big.js",
  "cli-progress",
  "cli-table3",
  "commander",
  "fastest-levenshtein",
  "hyparquet",
  "hyparquet-writer",
  "lru-cache",
  "p-limit",
  "p-map",
  "p-retry",
  "protobufjs",
  "re2js",
  "smol-toml",
  "zod",
];
const { dependencies, optionalDependencies } = createRequire(import.meta.url)("../package.json");
const installed = Object.keys({ ...dependencies, ...optionalDependencies }).filter((name) => !BUNDLED.includes(name));

const KERNEL = /^#\w+-kernel$/;

/** Importing a built-in module runs all its getters, and each of those loads more. This reads only what is used. */
const leanBuiltins = {
  name: "lean-builtins",
  resolveId(id, importer, { kind }) {
    // Rolldown's runtime comes before the chunk that would hold this module.
    const isLean = id.startsWith("node:") && kind === "import-statement" && !importer.startsWith("\0");
    return isLean ? { id: `\0${id}`, moduleSideEffects: false } : null;
  },
  load(id) {
    if (!id.startsWith("\0node:")) return null;
    const builtin = `/* @__PURE__ */ process.getBuiltinModule("${id.slice(1)}")`;
    const names = Object.keys(process.getBuiltinModule(id.slice(1)));
    const members = names.map((name) => `export const ${name} = /* @__PURE__ */ Reflect.get(${builtin}, "${name}");`);
    return [`export default ${builtin};`, ...members].join("\n");
  },
};

function bundle(folder, ...entries) {
  const input = entries.map((entry) => join(root, "lib/cli", folder, entry));
  return build({
    input,
    platform: "node",
    // Zod looks at `navigator`, which Node then has to load.
    transform: { target: "node20", define: { navigator: "undefined" } },
    external: (id) =>
      (id.startsWith("#") && !KERNEL.test(id)) || installed.some((name) => id === name || id.startsWith(`${name}/`)),
    checks: { ineffectiveDynamicImport: false, pluginTimings: false },
    optimization: { inlineConst: { mode: "all" } },
    // The first two follow the pattern in sinks/open.ts.
    plugins: [viteDynamicImportVarsPlugin(), viteImportGlobPlugin({ root }), leanBuiltins],
    output: {
      dir: join(dir, folder),
      chunkFileNames: "chunks/[name]-[hash].js",
      codeSplitting: {
        groups: [{ name: "common", tags: ["$initial"], test: (id) => !input.includes(id) }],
      },
      // One character beyond ASCII makes Node decode a whole file slowly, and hold it at twice the size.
      minify: { compress: false, mangle: false, codegen: { removeWhitespace: false, asciiOnly: true } },
      comments: { legal: true, annotation: false, jsdoc: false },
    },
  });
}

rmSync(dir, { recursive: true, force: true });
// A lane's thread has a bundle of its own, since it needs little of what the commands do.
await Promise.all([bundle(".", "main.ts", "program.ts"), bundle("lanes", "thread.ts")]);
chmodSync(join(dir, "main.js"), 0o755);
