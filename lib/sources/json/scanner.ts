/**
 * Strict JSON, scanned as bytes. One record at a time is copied into `input` and followed by zeros, which end every
 * loop and fail every comparison, so nothing here checks bounds. Functions take an offset and return the next one.
 */
import { isUtf8 } from "node:buffer";
import { Refusal } from "../../base/errors.ts";

/** Kinesis allows 10 MiB. */
export const MAX_RECORD_BYTES = 16 * 1024 * 1024;
/** MySQL allows a JSON value 100 levels. */
export const MAX_DEPTH = 128;
const PADDING = 16;

export const QUOTE = 0x22;
export const COMMA = 0x2c;
export const MINUS = 0x2d;
export const POINT = 0x2e;
export const ZERO = 0x30;
export const COLON = 0x3a;
export const OPEN_BRACKET = 0x5b;
export const BACKSLASH = 0x5c;
export const CLOSE_BRACKET = 0x5d;
export const OPEN_BRACE = 0x7b;
export const CLOSE_BRACE = 0x7d;
export const SPACE = 0x20;
const PLUS = 0x2b;

const wordOf = (text: string) => Buffer.from(text).readInt32LE();
const NULL_WORD = wordOf("null");
const TRUE_WORD = wordOf("true");
const ALSE_WORD = wordOf("alse");
const SHORT_ESCAPES = new Set(Buffer.from('"\\/bfnrt'));
const FOUR_HEX_DIGITS = /^[\da-f]{4}$/i;

/** The system backs only the pages that get used. */
export const input = Buffer.alloc(MAX_RECORD_BYTES + PADDING);
export const inputWords = new DataView(input.buffer, input.byteOffset, input.length);
export let inputLength = 0;

/** Makes `record` the input, and returns where its value starts. */
export function load(record: Buffer): number {
  const { length } = record;
  if (length > MAX_RECORD_BYTES) {
    throw new Refusal(`The record is over the limit of ${MAX_RECORD_BYTES / 2 ** 20} MiB.`);
  }
  if (!isUtf8(record)) throw new Refusal("The record is not UTF-8 text. Have the producer send uncompressed JSON.");
  input.set(record);
  inputWords.setFloat64(length, 0);
  inputLength = length;
  const hasByteOrderMark = input[0] === 0xef && input[1] === 0xbb && input[2] === 0xbf;
  return skipSpace(hasByteOrderMark ? 3 : 0);
}

export function malformed(at: number): Refusal {
  return new Refusal(
    at >= inputLength
      ? `The record's JSON is cut short after ${inputLength} bytes.`
      : `The record is not valid JSON at byte ${at + 1}.`,
  );
}

export function isSpace(byte: number | undefined): boolean {
  return byte === SPACE || byte === 0x0a || byte === 0x0d || byte === 0x09;
}

export function isDigit(byte: number | undefined): boolean {
  return ((byte as number) - ZERO) >>> 0 < 10;
}

export function isNull(at: number): boolean {
  return inputWords.getInt32(at, true) === NULL_WORD;
}

export function skipSpace(start: number): number {
  let at = start;
  while ((input[at] as number) <= SPACE && isSpace(input[at])) at++;
  return at;
}

export function skipByte(at: number, byte: number): number {
  if (input[at] !== byte) throw malformed(at);
  return at + 1;
}

/** Stops at the first quote, backslash or control character, looking at four bytes at a time. */
export function skipPlainText(start: number): number {
  for (let at = start; ; at += 4) {
    const word = inputWords.getInt32(at, true);
    // Flipping bit 1 moves the quote to 0x20 and keeps control characters below it, so one subtraction finds both.
    const below = ((word ^ 0x02020202) - 0x21212121) | ((word ^ 0x5c5c5c5c) - 0x01010101);
    const found = below & ~word & 0x80808080;
    if (found !== 0) return at + ((31 - Math.clz32(found & -found)) >> 3);
  }
}

export function skipString(start: number): number {
  let at = skipPlainText(skipByte(start, QUOTE));
  while (input[at] === BACKSLASH) at = skipPlainText(skipEscape(at));
  return skipByte(at, QUOTE);
}

function skipEscape(at: number): number {
  if (SHORT_ESCAPES.has(input[at + 1] as number)) return at + 2;
  if (input[at + 1] === 0x75 && FOUR_HEX_DIGITS.test(input.toString("latin1", at + 2, at + 6))) return at + 6;
  throw malformed(at + 1);
}

function skipDigits(start: number): number {
  let at = start;
  while (isDigit(input[at])) at++;
  if (at === start) throw malformed(at);
  return at;
}

function skipNumber(start: number): number {
  let at = input[start] === MINUS ? start + 1 : start;
  at = input[at] === ZERO ? at + 1 : skipDigits(at);
  if (input[at] === POINT) at = skipDigits(at + 1);
  if (((input[at] as number) | 0x20) !== 0x65) return at;
  return skipDigits(input[at + 1] === PLUS || input[at + 1] === MINUS ? at + 2 : at + 1);
}

/** `depth` is how many arrays and objects enclose the value. */
export function skipValue(at: number, depth: number): number {
  const byte = input[at];
  if (byte === QUOTE) return skipString(at);
  if (isDigit(byte) || byte === MINUS) return skipNumber(at);
  if (byte === OPEN_BRACE || byte === OPEN_BRACKET) return skipContainer(at, depth + 1);
  if (isNull(at) || inputWords.getInt32(at, true) === TRUE_WORD) return at + 4;
  if (byte === 0x66 && inputWords.getInt32(at + 1, true) === ALSE_WORD) return at + 5;
  throw malformed(at);
}

function skipContainer(start: number, depth: number): number {
  if (depth > MAX_DEPTH) throw new Refusal(`The record's JSON is nested more than ${MAX_DEPTH} levels deep.`);
  const close = input[start] === OPEN_BRACE ? CLOSE_BRACE : CLOSE_BRACKET;
  let at = skipSpace(start + 1);
  if (input[at] === close) return at + 1;
  for (;;) {
    if (close === CLOSE_BRACE) at = skipSpace(skipColon(skipString(at)));
    at = skipSpace(skipValue(at, depth));
    if (input[at] !== COMMA) return skipByte(at, close);
    at = skipSpace(at + 1);
  }
}

export function skipColon(at: number): number {
  return skipByte(skipSpace(at), COLON);
}

/** For text that has been scanned, and in which numbers need not be exact. */
export function parse(start: number, end: number): unknown {
  return JSON.parse(input.toString("utf8", start, end));
}
