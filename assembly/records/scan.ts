/**
 * Strict JSON, scanned as bytes. A record is followed by a zero, which ends every loop and fails every comparison, so
 * nothing here checks bounds. Functions take an address and return the next one.
 */
import {
  BACKSLASH,
  byteAt,
  CLOSE_BRACE,
  COLON,
  digitsEnd,
  MINUS,
  NULL_WORD,
  numberIn,
  OPEN_BRACE,
  OPEN_BRACKET,
  POINT,
  QUOTE,
  SPACE,
  specialsIn,
  ZERO,
} from "../bytes";
import { malformed, tooDeep } from "./host";

export const COMMA: u32 = 0x2c;
export const CLOSE_BRACKET: u32 = 0x5d;
export const LETTER_U: u32 = 0x75;
const PLUS: u32 = 0x2b;
const LOWER_CASE: u32 = 0x20;
const TRUE_WORD: u32 = 0x65757274;
const FALS_WORD: u32 = 0x736c6166;
const LETTER_A: u32 = 0x61;
const LETTER_E: u32 = 0x65;

/** Any run of digits this long fits 64 bits. */
const MAX_WHOLE_DIGITS: usize = 19;
export const NOT_WHOLE: u64 = u64.MAX_VALUE;
/** MySQL allows a JSON value 100 levels. */
export const MAX_DEPTH: i32 = 128;

export function isSpace(byte: u32): bool {
  return byte <= SPACE && (byte === SPACE || byte === 0x0a || byte === 0x0d || byte === 0x09);
}

export function isNull(at: usize): bool {
  return load<u32>(at) === NULL_WORD;
}

export function skipSpace(at: usize): usize {
  while (isSpace(byteAt(at))) at++;
  return at;
}

export function skipByte(at: usize, byte: u32): usize {
  if (byteAt(at) !== byte) malformed(at);
  return at + 1;
}

export function skipColon(at: usize): usize {
  return skipByte(skipSpace(at), COLON);
}

/** Stops at the first quote, backslash or control character. */
export function skipPlainText(at: usize): usize {
  while (true) {
    const found = specialsIn(v128.load(at));
    if (found !== 0) return at + ctz(found);
    at += 16;
  }
}

export function skipString(start: usize): usize {
  let at = skipPlainText(skipByte(start, QUOTE));
  while (byteAt(at) === BACKSLASH) {
    const isShort = unescaped(byteAt(at + 1)) !== 0;
    if (!isShort && (byteAt(at + 1) !== LETTER_U || codeUnitAt(at + 2) < 0)) malformed(at + 1);
    at = skipPlainText(at + (isShort ? 2 : 6));
  }
  return skipByte(at, QUOTE);
}

/** What a backslash and this byte stand for, or 0. */
export function unescaped(byte: u32): u32 {
  if (byte === QUOTE || byte === BACKSLASH || byte === 0x2f) return byte;
  if (byte === 0x6e) return 0x0a;
  if (byte === 0x72) return 0x0d;
  if (byte === 0x74) return 0x09;
  if (byte === 0x62) return 0x08;
  return byte === 0x66 ? 0x0c : 0;
}

/** The value of four hexadecimal digits, or -1. */
export function codeUnitAt(start: usize): i32 {
  let unit = 0;
  for (let at = start; at < start + 4; at++) {
    const digit = byteAt(at) - ZERO;
    const letter = (byteAt(at) | LOWER_CASE) - LETTER_A;
    if (digit >= 10 && letter >= 6) return -1;
    unit = (unit << 4) | (digit < 10 ? digit : letter + 10);
  }
  return unit;
}

function skipDigits(start: usize): usize {
  const at = digitsEnd(start);
  if (at === start) malformed(start);
  return at;
}

function skipNumber(start: usize): usize {
  let at = byteAt(start) === MINUS ? start + 1 : start;
  at = byteAt(at) === ZERO ? at + 1 : skipDigits(at);
  if (byteAt(at) === POINT) at = skipDigits(at + 1);
  if ((byteAt(at) | LOWER_CASE) !== LETTER_E) return at;
  return skipDigits(byteAt(at + 1) === PLUS || byteAt(at + 1) === MINUS ? at + 2 : at + 1);
}

export function wholeNumber(start: usize, end: usize): u64 {
  return end - start > MAX_WHOLE_DIGITS || digitsEnd(start) < end ? NOT_WHOLE : numberIn(start, end);
}

/** `depth` is how many arrays and objects enclose the value. */
export function skipValue(at: usize, depth: i32): usize {
  const byte = byteAt(at);
  if (byte - ZERO < 10 || byte === MINUS) return skipNumber(at);
  if (byte === QUOTE) return skipString(at);
  if (byte === OPEN_BRACE || byte === OPEN_BRACKET) return skipContainer(at, depth + 1);
  if (isNull(at) || load<u32>(at) === TRUE_WORD) return at + 4;
  if (load<u32>(at) !== FALS_WORD || byteAt(at + 4) !== LETTER_E) malformed(at);
  return at + 5;
}

function skipContainer(start: usize, depth: i32): usize {
  if (depth > MAX_DEPTH) tooDeep();
  const close = byteAt(start) === OPEN_BRACE ? CLOSE_BRACE : CLOSE_BRACKET;
  let at = skipSpace(start + 1);
  if (byteAt(at) === close) return at + 1;
  while (true) {
    if (close === CLOSE_BRACE) at = skipSpace(skipColon(skipString(at)));
    at = skipSpace(skipValue(at, depth));
    if (byteAt(at) !== COMMA) return skipByte(at, close);
    at = skipSpace(at + 1);
  }
}
