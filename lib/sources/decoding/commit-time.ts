import type { Field } from "../json/field.ts";
import { LATEST_MS } from "./recipe-words.ts";

/**
 * A source time in milliseconds, or 0 for none. One past the end of MySQL's clock was written in a finer unit. Taken at
 * its word, it would carry every later commit-ts into the far future.
 */
export function commitMsIn(field: Field | undefined, msPerTick = 1): number {
  let ms = (field?.integer() ?? 0) * msPerTick;
  while (ms > LATEST_MS) ms = Math.floor(ms / 1000);
  return ms;
}
