/**
 * The commonest conversions, from bytes to bytes. Each takes only the plain cases, and returns where its text ends.
 * The rest is left to the reader's `convert`, with which it must agree.
 */
import { LITERAL } from "../../lib/model/cell-tags";
import {
  BASE64_DECIMAL,
  BASE64_OR_DIGITS,
  COUNTED_DATE,
  COUNTED_DATETIME,
  ZULU_DATETIME,
} from "../../lib/sources/values/forms";
import {
  byteAt,
  COLON,
  copy,
  digitsEnd,
  isDigit,
  MINUS,
  numberIn,
  POINT,
  SPACE,
  writeByte,
  writeNumber,
  ZERO,
} from "../bytes";
import { fits, hasStorableDatetime, Pattern, patternOf } from "./canonical";
import { Step } from "./step";

export const DECLINED: usize = 0;

const ZULU: u32 = 0x5a;
const PADDING: u32 = 0x3d;
const DATE_LENGTH: usize = 10;
const ISO_DATETIMES = patternOf("9999-19-39T29:59:59", memory.data(offsetof<Pattern>()));
/** They hold six bytes. */
const MAX_BASE64_DIGITS: usize = 8;
/** Of counts that stay before the year 9999. */
const MAX_SECONDS_DIGITS: usize = 11;
const MAX_DAYS_DIGITS: usize = 6;
const SECONDS_PER_DAY: u64 = 86_400;
const DAYS_PER_ERA: u32 = 146_097;
/** From 0000-03-01, where the calendar's 400-year cycle begins, to 1970-01-01. */
const EPOCH_DAY: u32 = 719_468;

export function rewrite(step: Step, tag: i32, start: usize, end: usize, to: usize): usize {
  if (start === end) return DECLINED;
  switch (<i32>step.rewrites) {
    case ZULU_DATETIME:
      return fromZulu(step.digits, start, end, to);
    case COUNTED_DATETIME:
      return tag === LITERAL ? fromCount(step.sentDigits, max<i32>(step.digits, 0), start, end, to) : DECLINED;
    case COUNTED_DATE:
      return tag === LITERAL ? fromDays(start, end, to) : DECLINED;
    case BASE64_DECIMAL:
      return tag === LITERAL ? DECLINED : fromBase64(step.digits, start, end, to);
    case BASE64_OR_DIGITS:
      return tag === LITERAL || isDigit(byteAt(start)) ? DECLINED : fromBase64(step.digits, start, end, to);
    default:
      return DECLINED;
  }
}

function fromZulu(scale: i32, start: usize, end: usize, to: usize): usize {
  if (byteAt(end - 1) !== ZULU || !fits(ISO_DATETIMES, scale, start, end - 1)) return DECLINED;
  if (!hasStorableDatetime(start)) return DECLINED;
  const written = copy(start, end - 1, to);
  writeByte(SPACE, to + DATE_LENGTH);
  return written;
}

function fromCount(sentDigits: usize, scale: usize, start: usize, end: usize, to: usize): usize {
  const point = end - sentDigits;
  if (point <= start || point - start > MAX_SECONDS_DIGITS || digitsEnd(start) < end) return DECLINED;
  if (numberIn(point + scale, end) !== 0) return DECLINED;
  const seconds = numberIn(start, point);
  const ofDay = <u32>(seconds % SECONDS_PER_DAY);
  let at = writeDate(<u32>(seconds / SECONDS_PER_DAY), to);
  at = writePair(ofDay / 3600, writeByte(SPACE, at));
  at = writePair((ofDay / 60) % 60, writeByte(COLON, at));
  at = writePair(ofDay % 60, writeByte(COLON, at));
  if (scale > 0) at = writeByte(POINT, at);
  for (let digit = point; digit < point + scale; digit++) at = writeByte(digit < end ? byteAt(digit) : ZERO, at);
  return at;
}

function fromDays(start: usize, end: usize, to: usize): usize {
  return end - start > MAX_DAYS_DIGITS || digitsEnd(start) < end ? DECLINED : writeDate(<u32>numberIn(start, end), to);
}

/** As `civilDate` in lib/model/temporal.ts. */
function writeDate(days: u32, to: usize): usize {
  const dayOfEra = (days + EPOCH_DAY) % DAYS_PER_ERA;
  const yearOfEra = (dayOfEra - dayOfEra / 1460 + dayOfEra / 36_524 - dayOfEra / 146_096) / 365;
  const dayOfYear = dayOfEra - (365 * yearOfEra + yearOfEra / 4 - yearOfEra / 100);
  const marchMonth = (5 * dayOfYear + 2) / 153;
  const month = ((marchMonth + 2) % 12) + 1;
  const year = ((days + EPOCH_DAY) / DAYS_PER_ERA) * 400 + yearOfEra + (month > 2 ? 0 : 1);
  const at = writePair(month, writeByte(MINUS, writePair(year % 100, writePair(year / 100, to))));
  return writePair(dayOfYear - (153 * marchMonth + 2) / 5 + 1, writeByte(MINUS, at));
}

function writePair(value: u32, to: usize): usize {
  return writeByte(ZERO + (value % 10), writeByte(ZERO + value / 10, to));
}

function fromBase64(scale: i32, start: usize, end: usize, to: usize): usize {
  if ((end - start) % 4 !== 0 || end - start > MAX_BASE64_DIGITS) return DECLINED;
  const padding = byteAt(end - 1) !== PADDING ? 0 : byteAt(end - 2) === PADDING ? 2 : 1;
  let units: i64 = 0;
  for (let at = start; at < end - padding; at++) {
    const digit = base64Digit(byteAt(at));
    if (digit < 0) return DECLINED;
    units = units * 64 + (at === start && digit >= 32 ? digit - 64 : digit);
  }
  units >>= 2 * padding;
  const written = writeNumber(abs(units), scale + 1, units < 0 ? writeByte(MINUS, to) : to);
  if (scale === 0) return written;
  for (let at = written; at > written - scale; at--) writeByte(byteAt(at - 1), at);
  writeByte(POINT, written - scale);
  return written + 1;
}

function base64Digit(byte: u32): i32 {
  if (byte - 0x41 < 26) return byte - 0x41;
  if (byte - 0x61 < 26) return byte - 0x61 + 26;
  if (isDigit(byte)) return byte - ZERO + 52;
  return byte === 0x2b ? 62 : byte === 0x2f ? 63 : -1;
}
