/** Copies JSON values into packed cells, as lib/model/row.ts lays them out. */
import { LITERAL, NULL, PLAIN, TEXT } from "../../lib/model/cell-tags";
import { BACKSLASH, byteAt, copy, OPEN_BRACE, OPEN_BRACKET, QUOTE, SPACE, writeHeader } from "../bytes";
import { halfSurrogate } from "./host";
import { codeUnitAt, isNull, isSpace, LETTER_U, skipPlainText, skipString, skipValue, unescaped } from "./scan";

const MAX_HEADER_BYTES: usize = 5;
/** The deepest that an envelope puts a column's value. */
const VALUE_DEPTH = 3;

/** Where the next cell goes. A cell is never longer than its member, but up to 32 bytes after it are overwritten. */
export let out: usize = 0;

export function writeAt(at: usize): void {
  out = at;
}

/** Adds the value at `start`, and returns where it ends. */
export function addCell(start: usize): usize {
  const first = byteAt(start);
  if (first === QUOTE) {
    const quote = skipPlainText(start + 1);
    if (byteAt(quote) !== QUOTE) return addEscapedText(start);
    addRange(PLAIN, start + 1, quote);
    return quote + 1;
  }
  if (isNull(start)) {
    store<u8>(out++, NULL);
    return start + 4;
  }
  const end = skipValue(start, VALUE_DEPTH);
  if (first === OPEN_BRACE || first === OPEN_BRACKET) addNested(start, end);
  else addRange(LITERAL, start, end);
  return end;
}

function addRange(tag: i32, start: usize, end: usize): void {
  out = copy(start, end, writeHeader(tag, end - start, out));
}

/** Without the space between tokens, so that an indented record gives the same cell. */
function addNested(start: usize, end: usize): void {
  let to = out + MAX_HEADER_BYTES;
  for (let at = start; at < end; ) {
    const next = byteAt(at) === QUOTE ? skipString(at) : at + 1;
    if (!isSpace(byteAt(at))) to = copy(at, next, to);
    at = next;
  }
  addDraft(LITERAL, to);
}

function addEscapedText(start: usize): usize {
  const end = skipString(start);
  let to = out + MAX_HEADER_BYTES;
  let tag = PLAIN;
  for (let at = start + 1; ; ) {
    const mark = skipPlainText(at);
    to = copy(at, mark, to);
    if (mark === end - 1) break;
    const isShort = byteAt(mark + 1) !== LETTER_U;
    const code = isShort ? unescaped(byteAt(mark + 1)) : codePointAt(mark, start);
    if (code < SPACE || code === QUOTE || code === BACKSLASH) tag = TEXT;
    to = writeUtf8(code, to);
    at = mark + (isShort ? 2 : code > 0xffff ? 12 : 6);
  }
  addDraft(tag, to);
  return end;
}

/** Of a `\u` escape in the string at `text`, and of the next one if they are a surrogate pair. */
function codePointAt(at: usize, text: usize): u32 {
  const high = codeUnitAt(at + 2);
  if ((high & 0xf800) !== 0xd800) return high;
  const low = byteAt(at + 6) === BACKSLASH && byteAt(at + 7) === LETTER_U ? codeUnitAt(at + 8) : 0;
  if (high >= 0xdc00 || (low & 0xfc00) !== 0xdc00) halfSurrogate(text);
  return 0x10000 + ((high & 0x3ff) << 10) + (low & 0x3ff);
}

function writeUtf8(code: u32, to: usize): usize {
  const following: u32 = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  store<u8>(to, following === 0 ? code : (0xff80 >> following) | (code >> (6 * following)));
  for (let index: u32 = 1; index <= following; index++) {
    store<u8>(to + index, 0x80 | ((code >> (6 * (following - index))) & 0x3f));
  }
  return to + following + 1;
}

/** A cell whose length was not known has been written after room for the longest header. */
function addDraft(tag: i32, end: usize): void {
  const start = out + MAX_HEADER_BYTES;
  const to = writeHeader(tag, end - start, out);
  memory.copy(to, start, end - start);
  out = to + end - start;
}
