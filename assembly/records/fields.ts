/**
 * Reads the usual forms of the fields around a row, as lib/sources/json/field.ts and lib/sources/decoding/ do. NaN stands
 * for a field that is missing or null. Any other form makes the record unusual, and it is then left to them.
 */
import { LATEST_MS } from "../../lib/sources/decoding/recipe-words";
import { agreement, byteAt, COLON, isDigit, numberIn, POINT, QUOTE } from "../bytes";
import { parseGtid, parseTime } from "./host";
import { isNull, NOT_WHOLE } from "./scan";
import { Field } from "./templates";

const SAFE_BITS: u64 = 53;
const SAFE_DIGITS: usize = 15;
const GTID_SEQUENCE_RANGE: u64 = 1 << 37;
const FNV_OFFSET: u32 = 0x811c9dc5;
const FNV_PRIME: u32 = 0x01000193;
const MAX_REMEMBERED_BYTES: usize = 128;

export let isUnusual = false;

export function beginRecord(): void {
  isUnusual = false;
}

export function isMissing(value: f64): bool {
  return F64.isNaN(value);
}

export function or(value: f64, otherwise: f64): f64 {
  return isMissing(value) ? otherwise : value;
}

export function isGiven(field: Field | null): bool {
  return field !== null && !isNull(field.start);
}

export function integerIn(field: Field | null): f64 {
  if (!field) return NaN;
  if (field.whole >> SAFE_BITS === 0) return <f64>(<i64>field.whole);
  if (isGiven(field)) isUnusual = true;
  return NaN;
}

/** 0 for none. */
export function tsoIn(field: Field | null): u64 {
  if (field && field.whole !== NOT_WHOLE) return field.whole;
  if (isGiven(field)) isUnusual = true;
  return 0;
}

export function commitMsIn(field: Field | null, msPerTick: f64): f64 {
  const ms = or(integerIn(field), 0) * msPerTick;
  if (ms > LATEST_MS) isUnusual = true;
  return ms;
}

export function hashOf(field: Field | null): f64 {
  if (!field || !isGiven(field) || (isText(field) && field.end - field.start === 2)) return NaN;
  const high = hashBytes(max(field.start, field.end - 12), field.end) >> 12;
  return <f64>(((<i64>high) << 32) | hashBytes(field.start, field.end));
}

function hashBytes(start: usize, end: usize): u32 {
  let hash = FNV_OFFSET;
  for (let at = start; at < end; at++) hash = (hash ^ byteAt(at)) * FNV_PRIME;
  return hash;
}

export let offsetFound: f64 = 0;

/** The file's number in text such as `"mysql-bin.000005:1040"`. */
export function binlogPlaceIn(field: Field | null): f64 {
  if (!field || !isGiven(field)) return NaN;
  const end = field.end - 1;
  const colon = digitsStart(end) - 1;
  const point = digitsStart(colon) - 1;
  if (!isText(field) || byteAt(colon) !== COLON || byteAt(point) !== POINT || colon === end - 1 || point === colon - 1)
    isUnusual = true;
  offsetFound = <f64>(<i64>numberIn(colon + 1, end));
  return <f64>(<i64>numberIn(point + 1, colon));
}

export function gtidIn(field: Field | null): f64 {
  if (!field || !isText(field)) return NaN;
  const end = field.end - 1;
  const digits = digitsStart(end);
  if (!isRemembered(lastGtid, field.start + 1, digits)) lastGtid.value = parseGtid(field.start + 1, digits);
  const sequence = numberIn(digits, end);
  if (isMissing(lastGtid.value) || digits === end || sequence >= GTID_SEQUENCE_RANGE) return NaN;
  return lastGtid.value + <f64>(<i64>sequence);
}

/** Unix milliseconds, or 0. */
export function timeIn(field: Field | null): f64 {
  if (!field || !isGiven(field)) return 0;
  if (!isText(field)) isUnusual = true;
  else if (!isRemembered(lastTime, field.start, field.end)) lastTime.value = parseTime(field.start, field.end);
  return lastTime.value;
}

export function isText(field: Field): bool {
  return byteAt(field.start) === QUOTE;
}

function digitsStart(end: usize): usize {
  let at = end;
  while (isDigit(byteAt(at - 1)) && end - at < SAFE_DIGITS) at--;
  return at;
}

/** What JavaScript made of the last text of a kind, which follows it. Records repeat such a text for a while. */
@unmanaged
class Remembered {
  value: f64;
  /** One more than its length, or 0. */
  size: usize;
}

const lastGtid = changetype<Remembered>(memory.data(offsetof<Remembered>() + <i32>MAX_REMEMBERED_BYTES));
const lastTime = changetype<Remembered>(memory.data(offsetof<Remembered>() + <i32>MAX_REMEMBERED_BYTES));

/** If it is not, the caller must set the value. */
function isRemembered(last: Remembered, start: usize, end: usize): bool {
  const text = changetype<usize>(last) + offsetof<Remembered>();
  const length = end - start;
  if (last.size === length + 1 && agreement(text, start, length) === length) return true;
  last.size = length <= MAX_REMEMBERED_BYTES ? length + 1 : 0;
  memory.copy(text, start, min(length, MAX_REMEMBERED_BYTES));
  return false;
}
