import { Refusal } from "../../base/errors.ts";
import { Position, tsoPosition } from "../../model/position.ts";
import type { Gap } from "../json/gap.ts";
import { COLON, input, isDigit, POINT, ZERO } from "../json/scanner.ts";

const LOGICAL_RANGE = 2 ** 18;
const SAFE_DIGITS = 15;
const MAX_TSO_DIGITS = 19;

/** The number that ends a binlog's name, as in `mysql-bin.000005`. */
export function binlogNumber(file: string): number {
  const digits = /\.(\d{1,10})$/.exec(file)?.[1];
  if (!digits) throw new Refusal("The record's binlog file name does not end in a number.");
  return Number(digits);
}

/** The position in text such as `"mysql-bin.000005:1040"`, or `undefined` for none. */
export function binlogPositionIn(gap: Gap | undefined, step: number): Position | undefined {
  if (!gap || gap.isNull()) return undefined;
  const colon = digitsStart(gap.end - 1) - 1;
  const point = digitsStart(colon) - 1;
  if (
    !gap.isText() ||
    input[colon] !== COLON ||
    input[point] !== POINT ||
    colon === gap.end - 2 ||
    point === colon - 1
  ) {
    throw gap.isNot("a binlog file and offset");
  }
  return new Position(numberIn(point + 1, colon), numberIn(colon + 1, gap.end - 1), step);
}

function digitsStart(end: number): number {
  let at = end;
  while (isDigit(input[at - 1]) && end - at < SAFE_DIGITS) at--;
  return at;
}

function numberIn(start: number, end: number): number {
  let value = 0;
  for (let at = start; at < end; at++) value = value * 10 + (input[at] as number) - ZERO;
  return value;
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
  if (at === gap.end && at - gap.start <= MAX_TSO_DIGITS)
    return high + low === 0 ? undefined : new Position(high, low, step);
  const tso = gap.bigint();
  return tso ? tsoPosition(tso, step) : undefined;
}
