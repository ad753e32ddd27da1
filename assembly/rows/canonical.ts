/** Recognises the canonical text of lib/model/column-type.ts. When in doubt it says no. */
import {
  ANYTHING,
  COUNT,
  DATE,
  DATETIME,
  DECIMAL,
  FLOAT,
  INTEGER,
  MAX_SCALE,
  TIME,
  UNKNOWN_SCALE,
} from "../../lib/sources/values/forms";
import { byteAt, digitsEnd, isDigit, MINUS, POINT, ZERO } from "../bytes";

/** Any shorter run of digits fits 64 bits. */
const LONG_INTEGER_DIGITS: usize = 19;
const MAX_DECIMAL_DIGITS: usize = 65;

/** The lowest and the highest byte for each of 32 places. */
@unmanaged
export class Pattern {
  floors: v128;
  laterFloors: v128;
  limits: v128;
  laterLimits: v128;
  length: i32;
}

/** Each digit of `text` stands for any digit up to it. A fraction may follow. */
export function patternOf(text: string, at: usize): Pattern {
  for (let place = 0; place < text.length + 1 + MAX_SCALE; place++) {
    const limit: u32 = place < text.length ? text.charCodeAt(place) : place === text.length ? POINT : ZERO + 9;
    store<u8>(at + place, isDigit(limit) ? ZERO : limit, offsetof<Pattern>("floors"));
    store<u8>(at + place, limit, offsetof<Pattern>("limits"));
  }
  changetype<Pattern>(at).length = text.length;
  return changetype<Pattern>(at);
}

const DATES = patternOf("9999-19-39", memory.data(offsetof<Pattern>()));
const DATETIMES = patternOf("9999-19-39 29:59:59", memory.data(offsetof<Pattern>()));
const TIMES = patternOf("99:59:59", memory.data(offsetof<Pattern>()));

/** `digits` is the scale, or for a float how many digits it is sure to keep. */
export function isCanonical(form: i32, digits: i32, start: usize, end: usize): bool {
  switch (form) {
    case ANYTHING:
      return true;
    case COUNT:
      return isCount(start, end);
    case INTEGER:
      return byteAt(start) === MINUS ? byteAt(start + 1) !== ZERO && isCount(start + 1, end) : isCount(start, end);
    case DECIMAL:
      return isDecimal(digits, start, end);
    case FLOAT:
      return isFloat(digits, start, end);
    case DATE:
      return fits(DATES, 0, start, end) && hasStorableDate(start);
    case DATETIME:
      return fits(DATETIMES, digits, start, end) && hasStorableDatetime(start);
    case TIME:
      return fits(TIMES, digits, start, end);
    default:
      return false;
  }
}

export function fits(pattern: Pattern, scale: i32, start: usize, end: usize): bool {
  const length = <i32>(end - start);
  const digits = length === pattern.length ? 0 : length - pattern.length - 1;
  if (length !== pattern.length && (digits < 1 || digits > MAX_SCALE)) return false;
  if (scale !== UNKNOWN_SCALE && digits !== scale) return false;
  const early = outside(v128.load(start), pattern.floors, pattern.limits);
  const later = outside(v128.load(start, 16), pattern.laterFloors, pattern.laterLimits);
  return ctz(early | (later << 16)) >= length;
}

/** A pattern bounds each digit by itself, and so lets month 19, day 39 and hour 29 through. */
function hasStorableDate(start: usize): bool {
  return pairAt(start + 5) <= 12 && pairAt(start + 8) <= 31;
}

export function hasStorableDatetime(start: usize): bool {
  return hasStorableDate(start) && pairAt(start + 11) <= 23;
}

function pairAt(at: usize): u32 {
  return (byteAt(at) - ZERO) * 10 + byteAt(at + 1) - ZERO;
}

function outside(bytes: v128, floors: v128, limits: v128): i32 {
  return i8x16.bitmask(v128.or(i8x16.lt_u(bytes, floors), i8x16.gt_u(bytes, limits)));
}

function isCount(start: usize, end: usize): bool {
  if (end <= start || end - start >= LONG_INTEGER_DIGITS) return false;
  return (end === start + 1 || byteAt(start) !== ZERO) && digitsEnd(start) >= end;
}

function isDecimal(scale: i32, start: usize, end: usize): bool {
  const digits = end - start <= MAX_DECIMAL_DIGITS ? fractionDigits(start, end) : -1;
  return digits >= 0 && (digits === scale || scale === UNKNOWN_SCALE);
}

function isFloat(safeDigits: i32, start: usize, end: usize): bool {
  const fraction = fractionDigits(start, end);
  if (fraction < 0 || (fraction > 0 && byteAt(end - 1) === ZERO)) return false;
  return <i32>(end - start) - (fraction > 0 ? 1 : 0) - (byteAt(start) === MINUS ? 1 : 0) <= safeDigits;
}

/** How many digits follow the point of an unpadded number, or -1 for anything else and for what may be `-0`. */
function fractionDigits(start: usize, end: usize): i32 {
  const first = byteAt(start) === MINUS ? start + 1 : start;
  const point = min(digitsEnd(first), end);
  if (point <= first) return -1;
  if (byteAt(first) === ZERO && (point > first + 1 || (first > start && byteAt(end - 1) === ZERO))) return -1;
  if (point === end) return 0;
  return byteAt(point) === POINT && point + 1 < end && digitsEnd(point + 1) >= end ? <i32>(end - point - 1) : -1;
}
