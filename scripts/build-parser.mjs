// Bundles the MySQL grammar of dt-sql-parser, which Node cannot import as published.
import { join } from "node:path";
import { build } from "esbuild";

const root = join(import.meta.dirname, "..");

await build({
  entryPoints: [join(root, "lib/schema/ddl/grammar/mysql-parser.ts")],
  outfile: join(root, "dist/vendor/mysql-parser.js"),
  bundle: true,
  minify: true,
  format: "esm",
  platform: "node",
  target: "node20",
});
