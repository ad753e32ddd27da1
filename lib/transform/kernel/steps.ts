/** A projection as it is laid out in assembly/rows/step.ts. */
import { LRUCache } from "lru-cache";
import { LITERAL, PLAIN, TEXT } from "../../model/row.ts";
import { NOTHING, UNKNOWN_SCALE } from "../../sources/values/forms.ts";
import type { Shortcut } from "../../sources/values/reader.ts";

export interface Step {
  /** The cell of the producer's row; -1 where the shape lacks the column. */
  readonly from: number;
  readonly isUntyped: boolean;
  readonly shortcut: Shortcut;
}

const HEADER_BYTES = 8;
const STEP_BYTES = 20;
const DOUBT_BYTES = 4;
const ANY_TAG = [PLAIN, TEXT, LITERAL];

/** Tables that are alike share their bytes, which then need not be handed over again for each row. */
const known = new LRUCache<string, Buffer>({ maxSize: 4 << 20, sizeCalculation: (bytes) => bytes.length });

export function projectionBytes(steps: readonly Step[], sentCount: number): Buffer {
  const bytes = Buffer.alloc(HEADER_BYTES + steps.length * STEP_BYTES);
  bytes.writeInt32LE(steps.length, 0);
  bytes.writeInt32LE(sentCount, 4);
  for (const [cell, step] of steps.entries()) writeStep(step, bytes, HEADER_BYTES + cell * STEP_BYTES);
  const key = bytes.toString("latin1");
  if (!known.has(key)) known.set(key, bytes);
  return known.get(key) ?? bytes;
}

function writeStep({ from, isUntyped, shortcut }: Step, bytes: Buffer, at: number): void {
  const { keeps, tags = ANY_TAG, rewrites = NOTHING, digits = UNKNOWN_SCALE, sentDigits = 0 } = shortcut;
  const { unlessBeginning, unlessEnding } = shortcut;
  bytes.writeInt32LE(from, at);
  bytes[at + 4] = Number(isUntyped);
  bytes[at + 5] = keeps;
  bytes[at + 6] = tags.reduce((bits, tag) => bits | (1 << tag), 0);
  bytes[at + 7] = rewrites;
  // No cell that has a shortcut is nearly as long.
  bytes.writeInt16LE(Math.min(digits, 2 ** 15 - 1), at + 8);
  bytes[at + 10] = sentDigits;
  if (unlessBeginning) bytes.write(unlessBeginning, at + 12, DOUBT_BYTES, "latin1");
  if (unlessEnding) bytes.write(unlessEnding.slice(-DOUBT_BYTES).padStart(DOUBT_BYTES, "\0"), at + 16, "latin1");
}
