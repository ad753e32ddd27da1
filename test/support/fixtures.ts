import { readFileSync } from "node:fs";
import { join } from "node:path";
import { brotliDecompressSync } from "node:zlib";

/** The records of a real producer, as `npm run capture` saved them. */
export function captured(name) {
  return brotliDecompressSync(readFileSync(join(import.meta.dirname, `../fixtures/${name}.jsonl.br`)))
    .toString()
    .trim()
    .split("\n");
}

/** What the producers were given. */
export const capturedSql = (name) => readFileSync(join(import.meta.dirname, `../producers/${name}.sql`), "utf8");
