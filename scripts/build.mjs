// Builds dist/: the library and command line, the DDL parser, and one bundle for each Lambda function.
import { execFileSync } from "node:child_process";
import { existsSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { build } from "esbuild";

const root = join(import.meta.dirname, "..");
const dist = join(root, "dist");

// A build empties dist/, so suites that run side by side must share one. Before each `npx tailrace` in this folder,
// npm runs `prepare` again.
if (process.env.npm_command === "exec" && existsSync(join(dist, "functions/lane"))) process.exit();
if (process.env.TAILRACE_BUILT) {
  if (process.env.npm_lifecycle_event === "build") console.error("TAILRACE_BUILT is set, so nothing is built.");
  process.exit();
}

for (const folder of ["lib", "infra", "functions"]) rmSync(join(dist, folder), { recursive: true, force: true });

const tsc = join(dirname(createRequire(import.meta.url).resolve("typescript/package.json")), "bin/tsc");
execFileSync(process.execPath, [tsc, "--project", join(root, "tsconfig.build.json")], { stdio: "inherit" });
await import("./build-parser.mjs");
await import("./build-kernel.mjs");
await import("./build-cli.mjs");

// Each `import()` becomes a chunk of its own, so a start loads no parser, driver or format that it does not use.
const chunked = { chunkNames: "chunks/[name]-[hash]", bundle: true, splitting: true, format: "esm", platform: "node" };

for (const name of ["ingest", "capture", "deliver", "lane"]) {
  await build({
    ...chunked,
    entryPoints: { index: join(root, `functions/${name}.ts`) },
    outdir: join(dist, "functions", name),
    outExtension: { ".js": ".mjs" },
    minify: true,
    keepNames: true,
    target: "node24",
    // This form of the Kafka client's compressors has its WebAssembly inside, not in a file beside it.
    alias: { "@platformatic/wasm-utils": "@platformatic/wasm-utils/bundled" },
    mainFields: ["module", "main"],
    // CommonJS dependencies call `require` for Node's own modules.
    banner: {
      js: 'import{createRequire as _createRequire}from"node:module";const require=_createRequire(import.meta.url);',
    },
  });
}
