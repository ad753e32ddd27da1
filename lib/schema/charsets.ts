/** What MySQL's character sets can hold, as far as their names tell. One that is left out is taken to be utf8mb4. */
import { isAscii, isUtf8 } from "node:buffer";

const UTF8 = /^utf8/;
/** In these, no character is a single byte. */
const WIDE = /^(?:ucs2|utf16|utf32)/;
const ALL_OF_UNICODE = /^(?:utf8mb4|utf16|utf32|gb18030)/;
const BASIC_PLANE = /^(?:utf8|utf8mb3|ucs2)$/;

export function isAsciiText(text: string): boolean {
  return !/[^\0-\x7f]/.test(text);
}

export function holdsAllOfUnicode(charset = "utf8mb4"): boolean {
  return ALL_OF_UNICODE.test(charset);
}

/** Whether `to` has every character of `from`. */
export function holdsCharacters(from = "utf8mb4", to = "utf8mb4"): boolean {
  if (from === to || holdsAllOfUnicode(to)) return true;
  if (BASIC_PLANE.test(to)) return !holdsAllOfUnicode(from);
  return from === "ascii" && to !== "swe7";
}

/** The smallest of three character sets that has all of this text. */
export function charsetFor(text: string): string {
  return isAsciiText(text) ? "ascii" : /[^\0-\uffff]/u.test(text) ? "utf8mb4" : "utf8mb3";
}

/** Whether these bytes are the same text in that character set as in UTF-8. */
export function readsAsUtf8(bytes: Buffer, charset = "utf8mb4"): boolean {
  return UTF8.test(charset)
    ? isUtf8(bytes)
    : isAscii(bytes) && !WIDE.test(charset) && holdsCharacters("ascii", charset);
}
