/** What the kernels do with bytes. Each may read, or overwrite, sixteen more than it is asked to. */
import { PLAIN } from "../lib/model/cell-tags";

export const LINE_FEED: u32 = 0x0a;
export const RETURN: u32 = 0x0d;
export const SPACE: u32 = 0x20;
export const QUOTE: u32 = 0x22;
export const MINUS: u32 = 0x2d;
export const POINT: u32 = 0x2e;
export const ZERO: u32 = 0x30;
export const COLON: u32 = 0x3a;
export const OPEN_BRACKET: u32 = 0x5b;
export const BACKSLASH: u32 = 0x5c;
export const OPEN_BRACE: u32 = 0x7b;
export const CLOSE_BRACE: u32 = 0x7d;
/** "null", lowest byte first. */
export const NULL_WORD: u32 = 0x6c6c756e;
/** A commit-ts has its milliseconds above these. */
export const LOGICAL_BITS: u64 = 18;

export function byteAt(at: usize): u32 {
  return load<u8>(at);
}

/** A bit for each quote, backslash or control character. */
export function specialsIn(bytes: v128): i32 {
  const marks = v128.or(i8x16.eq(bytes, i8x16.splat(<i8>QUOTE)), i8x16.eq(bytes, i8x16.splat(<i8>BACKSLASH)));
  return i8x16.bitmask(v128.or(marks, i8x16.lt_u(bytes, i8x16.splat(<i8>SPACE))));
}

export function isDigit(byte: u32): bool {
  return byte - ZERO < 10;
}

/** Stops at the first byte that is no digit. */
export function digitsEnd(start: usize): usize {
  let at = start;
  while (true) {
    const others = i8x16.bitmask(i8x16.gt_u(i8x16.sub(v128.load(at), i8x16.splat(<i8>ZERO)), i8x16.splat(9)));
    if (others !== 0) return at + ctz(others);
    at += 16;
  }
}

/** Of at most nineteen digits. */
export function numberIn(start: usize, end: usize): u64 {
  let value: u64 = 0;
  for (let at = start; at < end; at++) value = value * 10 + (byteAt(at) - ZERO);
  return value;
}

/** How many bytes are alike, up to `limit`. */
export function agreement(first: usize, second: usize, limit: usize): usize {
  for (let offset: usize = 0; offset < limit; offset += 16) {
    const unlike = i8x16.bitmask(i8x16.eq(v128.load(first + offset), v128.load(second + offset))) ^ 0xffff;
    if (unlike !== 0) return min(offset + ctz(unlike), limit);
  }
  return limit;
}

// These return the address after what they wrote.

export function copy(start: usize, end: usize, to: usize): usize {
  for (let at = start; at < end; at += 16) v128.store(to + at - start, v128.load(at));
  return to + end - start;
}

export function writeByte(byte: u32, to: usize): usize {
  store<u8>(to, byte);
  return to + 1;
}

/** Pads it with zeros to `width`. */
export function writeNumber(value: u64, width: i32, to: usize): usize {
  let digits = 1;
  for (let limit: u64 = 10; digits < 20 && limit <= value; limit *= 10) digits++;
  const end = to + max(digits, width);
  for (let at = end, rest = value; at > to; rest /= 10) store<u8>(--at, ZERO + <u32>(rest % 10));
  return end;
}

export function writeVarint(value: u32, to: usize): usize {
  let at = to;
  let rest = value;
  for (; rest >= 0x80; rest >>= 7) store<u8>(at++, rest | 0x80);
  return writeByte(rest, at);
}

/** A cell's header, as lib/model/row.ts lays it out. */
export function writeHeader(tag: i32, length: usize, to: usize): usize {
  return writeVarint(((<u32>length) << 2) | tag, to);
}

/** Where the last varint read ends. */
export let varintEnd: usize = 0;

export function readVarint(start: usize): u32 {
  let at = start;
  let value = byteAt(at) & 0x7f;
  for (let shift: u32 = 7; byteAt(at) >= 0x80; shift += 7) value |= (byteAt(++at) & 0x7f) << shift;
  varintEnd = at + 1;
  return value;
}

/** A header without a tag is all of its cell, and is `ABSENT` or `NULL` itself. */
export function tagIn(header: u32): i32 {
  return (header & 3) >= <u32>PLAIN ? header & 3 : header;
}

export function lengthIn(header: u32): usize {
  return (header & 3) >= <u32>PLAIN ? <usize>(header >> 2) : 0;
}
