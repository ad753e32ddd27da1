import { mkdtempSync, rmSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { join } from "node:path";

/** A private folder that goes when the process ends, also on Ctrl-C: it holds row values. */
export function scratchFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "tailrace-"));
  process.once("exit", () => rmSync(folder, { recursive: true, force: true }));
  for (const signal of ["SIGINT", "SIGTERM"] as const)
    process.once(signal, () => process.exit(128 + constants.signals[signal]));
  return folder;
}
