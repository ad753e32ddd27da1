/** The words of a `Shortcut`. assembly/rows/ is compiled with this file too, so it holds only numbers. */

// Canonical text that the kernel can recognise.
export const NOTHING = 0;
export const ANYTHING = 1;
export const COUNT = 2;
export const INTEGER = 3;
export const DECIMAL = 4;
export const FLOAT = 5;
export const DATE = 6;
export const DATETIME = 7;
export const TIME = 8;

// What it can rewrite, besides `NOTHING`.
/** ISO 8601 in UTC, with as many digits as the column has. */
export const ZULU_DATETIME = 9;
/** A bare count since 1970, whose last `sentDigits` are a fraction of a second. */
export const COUNTED_DATETIME = 10;
export const COUNTED_DATE = 11;
/** A string with base64 of a decimal's units, in big-endian two's complement. */
export const BASE64_DECIMAL = 12;
/** The same, where text that begins with a digit might be the number itself. */
export const BASE64_OR_DIGITS = 13;

export const UNKNOWN_SCALE = -1;
export const MAX_SCALE = 6;
/** With more, a decimal might be too long for the room that a rewritten cell has. */
export const MAX_REWRITTEN_SCALE = 24;
