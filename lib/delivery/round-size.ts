/** Sizes rounds so that the sink takes one in about half a minute, by what it has shown with the last. */

const TARGET_MS = 30_000;
const MAX_GROWTH = 4;
const MIN_BYTES = 4096;

export interface Published {
  /** Of the log, as `max-round-bytes` counts them. */
  readonly bytes: number;
  readonly spentMs: number;
}

/** The limit after a round. `undefined` stands for `maxBytes`. */
export function nextRoundBytes(limit: number | undefined, maxBytes: number, { bytes, spentMs }: Published) {
  const current = limit ?? maxBytes;
  // A small round's time is mostly round trips, and says little about a full one.
  if (spentMs <= TARGET_MS && bytes < current / 2) return limit;
  const fitting = spentMs > 0 ? Math.floor((bytes * TARGET_MS) / spentMs) : maxBytes;
  const next = Math.max(MIN_BYTES, Math.min(fitting, current * MAX_GROWTH));
  return next < maxBytes && (limit !== undefined || spentMs > TARGET_MS) ? next : undefined;
}
