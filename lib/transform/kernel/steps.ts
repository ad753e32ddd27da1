/** A projection in the words of assembly/rows/step.ts. */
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

/** Tables that are alike share their words, which then need not be handed over again for each row. */
const known = new LRUCache<string, Int32Array>({ maxSize: 4 << 20, sizeCalculation: (_, key) => key.length });

export function projectionWords(steps: readonly Step[], sentCount: number): Int32Array {
  const numbers = [steps.length, sentCount].concat(...steps.map(stepWords));
  const key = numbers.join();
  const words = known.get(key) ?? Int32Array.from(numbers);
  known.set(key, words);
  return words;
}

function stepWords({ from, isUntyped, shortcut }: Step): number[] {
  const { keeps, tags = [PLAIN, TEXT, LITERAL], rewrites = NOTHING, digits = UNKNOWN_SCALE, sentDigits = 0 } = shortcut;
  const { unlessBeginning = "", unlessEnding = "" } = shortcut;
  const tagBits = tags.reduce((bits, tag) => bits | (1 << tag), 0);
  const doubts = [unlessBeginning.padEnd(4, "\0"), unlessEnding.padStart(4, "\0")].flatMap(wordAndBits);
  return [from, Number(isUntyped), keeps, tagBits, rewrites, digits, sentDigits, ...doubts];
}

/** The first four bytes, of which zeros stand for any. */
function wordAndBits(text: string): number[] {
  let [word, bits] = [0, 0];
  for (let at = 0; at < 4; at++) {
    word |= text.charCodeAt(at) << (8 * at);
    if (text.charCodeAt(at) !== 0) bits |= 0xff << (8 * at);
  }
  return [word, bits];
}
