import { Refusal } from "../../change/errors.ts";
import { type Position, tsoPosition } from "../../change/position.ts";
import type { Gap } from "../json/gap.ts";
import { input, isDigit, ZERO } from "../json/scanner.ts";

const LOGICAL_RANGE = 2 ** 18;
const MAX_TSO_DIGITS = 19;

/** The number that ends a binlog's name, as in `mysql-bin.000005`. */
export function binlogNumber(file: string): number {
  const digits = /\.(\d{1,10})$/.exec(file)?.[1];
  if (!digits) throw new Refusal("The record's binlog file name does not end in a number.");
  return Number(digits);
}

/** The position of a TSO, or `undefined` for none or 0. Long division spares each record a string and a bigint. */
export function tsoPositionIn(gap: Gap | undefined, step: number): Position | undefined {
  if (!gap) return undefined;
  let high = 0;
  let low = 0;
  let at = gap.start;
  for (; isDigit(input[at]); at++) {
    low = low * 10 + (input[at] as number) - ZERO;
    high = high * 10 + (low >> 18);
    low &= LOGICAL_RANGE - 1;
  }
  if (at === gap.end && at - gap.start <= MAX_TSO_DIGITS) return high + low === 0 ? undefined : { high, low, step };
  const tso = gap.bigint();
  return tso ? tsoPosition(tso, step) : undefined;
}
