import { Refusal } from "../../base/errors.ts";
import { DOUBLE_SAFE_DIGITS } from "../../model/float.ts";
import { Position, tsoPosition } from "../../model/position.ts";
import type { Field } from "../json/field.ts";
import { COLON, isDigit, POINT, ZERO } from "../syntax.ts";

const LOGICAL_BITS = 18;

/** The number that ends a binlog's name, as in `mysql-bin.000005`. */
export function binlogNumber(file: string): number {
  const digits = /\.(\d{1,10})$/.exec(file)?.[1];
  if (!digits) throw new Refusal("The record's binlog file name does not end in a number.");
  return Number(digits);
}

/** The position in text such as `"mysql-bin.000005:1040"`, or `undefined` for none. */
export function binlogPositionIn(field: Field | undefined, step: number): Position | undefined {
  if (!field || field.isNull()) return undefined;
  const { bytes } = field.scanner;
  const colon = digitsStart(bytes, field.end - 1) - 1;
  const point = digitsStart(bytes, colon) - 1;
  if (
    !field.isText() ||
    bytes[colon] !== COLON ||
    bytes[point] !== POINT ||
    colon === field.end - 2 ||
    point === colon - 1
  ) {
    throw field.isNot("a binlog file and offset");
  }
  return new Position(numberIn(bytes, point + 1, colon), numberIn(bytes, colon + 1, field.end - 1), step);
}

function digitsStart(bytes: Buffer, end: number): number {
  let at = end;
  while (isDigit(bytes[at - 1]) && end - at < DOUBLE_SAFE_DIGITS) at--;
  return at;
}

function numberIn(bytes: Buffer, start: number, end: number): number {
  let value = 0;
  for (let at = start; at < end; at++) value = value * 10 + (bytes[at] as number) - ZERO;
  return value;
}

/** The position of a TSO, or `undefined` for none or 0. Bare digits need no string and no bigint. */
export function tsoPositionIn(field: Field | undefined, step: number): Position | undefined {
  if (!field) return undefined;
  const high = field.wholeAbove(LOGICAL_BITS);
  if (high !== undefined) {
    const low = field.wholeBelow(LOGICAL_BITS);
    return high + low === 0 ? undefined : new Position(high, low, step);
  }
  const tso = field.bigint();
  return tso ? tsoPosition(tso, step) : undefined;
}
