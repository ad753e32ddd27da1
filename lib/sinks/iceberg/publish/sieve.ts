/** The values that are looked for in one column. */

import { hashBytes } from "../../../base/hash.ts";
import { countWhile } from "../../../base/search.ts";
import type { Bounds } from "../../../iceberg/bounds.ts";
import type { Vector } from "../../../iceberg/parquet/pages.ts";
import { compareValues, type Field, type Value } from "../../../iceberg/types.ts";

const SLOTS_PER_VALUE = 64;
const MAX_SLOT_BITS = 22;
const SPREAD = 0x9e3779b1;

export class Sieve {
  readonly field: Field;
  /** In order, and each once. */
  private readonly values: Value[];
  private readonly shift: number;
  /** By digest, whether a value may be among them. It spares most of a column's values a search. */
  private slots: Uint8Array | undefined;

  constructor(field: Field, values: readonly Value[]) {
    this.field = field;
    const sorted = values.toSorted(compareValues);
    this.values = sorted.filter((value, at) => at === 0 || compareValues(value, sorted[at - 1] as Value) !== 0);
    this.shift = Math.max(Math.clz32(this.size * SLOTS_PER_VALUE), 32 - MAX_SLOT_BITS);
  }

  get size(): number {
    return this.values.length;
  }

  /** Bounds say nothing of NULL. */
  overlaps(bounds: Bounds | undefined): boolean {
    if (!bounds || this.values[0] === null) return true;
    const next = this.values[firstAtLeast(this.values, bounds.lower)];
    return next !== undefined && compareValues(next, bounds.upper) <= 0;
  }

  has(value: Value): boolean {
    const next = this.values[firstAtLeast(this.values, value)];
    return next !== undefined && compareValues(next, value) === 0;
  }

  /** By row, the values of a column that are looked for. */
  pass(pages: readonly Vector[]): Map<number, Value> {
    const [slots, { shift }] = [this.slots ?? this.fillSlots(), this];
    const passed = new Map<number, Value>();
    let first = 0;
    for (const page of pages) {
      // Read as words, a long's digest costs no bigint.
      const words = page instanceof BigInt64Array && new Int32Array(page.buffer, page.byteOffset, page.length * 2);
      for (let row = 0, count = page.length; row < count; row++) {
        const digest = words
          ? (words[2 * row] as number) ^ (words[2 * row + 1] as number)
          : digestOf(page[row] as Value);
        if (slots[Math.imul(digest, SPREAD) >>> shift] && this.has(page[row] as Value))
          passed.set(first + row, page[row] as Value);
      }
      first += page.length;
    }
    return passed;
  }

  private fillSlots(): Uint8Array {
    this.slots = new Uint8Array(2 ** (32 - this.shift));
    for (const value of this.values) this.slots[Math.imul(digestOf(value), SPREAD) >>> this.shift] = 1;
    return this.slots;
  }
}

function digestOf(value: Value): number {
  if (typeof value === "bigint") return Number(BigInt.asIntN(32, value ^ (value >> 32n)));
  return value instanceof Uint8Array ? hashBytes(value, 0, value.length) : Number(value) | 0;
}

function firstAtLeast(sorted: readonly Value[], value: Value): number {
  return countWhile(sorted.length, (at) => compareValues(sorted[at] as Value, value) < 0);
}
