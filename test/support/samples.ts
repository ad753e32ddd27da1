import { existsSync } from "node:fs";
import { join, resolve } from "node:path";

const root = resolve(process.env.TAILRACE_SAMPLES ?? join(import.meta.dirname, "../../.env/samples"));

/** The path of a public sample, which this project does not ship, or `undefined` (said aloud) if it is absent. */
export function sample(path) {
  const file = join(root, path);
  if (existsSync(file)) return file;
  console.warn(`SKIPPED: the public sample ${path} is absent. See docs/testing.md for TAILRACE_SAMPLES.`);
  return undefined;
}
