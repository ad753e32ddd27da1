/** How a field of a `LineTemplate` is written. assembly/rows/ is compiled with this file too, so it holds only numbers. */

// Of a cell in CSV.
export const STRING = 0;
export const BARE = 1;
export const FLOAT = 2;
export const BINARY = 3;
export const UNTYPED = 4;

// Of the rest of a line.
export const COMMIT_TS = 5;
export const SEQ = 6;

// Of a line that is not text. These two take eight bytes, lowest first.
export const COMMIT_TS_BYTES = 7;
export const SEQ_BYTES = 8;
/** What `writeRow` puts before a row's cells, which are the next fields. */
export const ROW_LENGTH = 9;
/** A cell as a packed row has it. */
export const PACKED = 10;
/** The same two for an update's old row. Without one, the length is 0 and the cells take no bytes. */
export const OLD_ROW_LENGTH = 11;
export const OLD_PACKED = 12;
/** A byte with the transaction's `Trait`s. The kernel declines one that has any of those in the field's number. */
export const TRAITS = 13;

// Of a JSON message, which has no delimiters. No other style has a number as high.
/** The field's text. */
export const FIXED_TEXT = 32;
/** The field's text, and its cell as a JSON string or `null`. */
export const JSON_CELL = 33;
/** The same from an update's old row, or nothing if there is none. */
export const OLD_CELL = 34;
/** The field's text after an old row, and otherwise `null`. */
export const OLD_END = 35;
export const COMMIT_MS = 36;
/** Writes nothing. The kernel declines a cell above the number that the field's text spells. */
export const AT_MOST = 37;
/** Writes nothing. The kernel declines a line that so far has more bytes than the field's number. */
export const SO_FAR_AT_MOST = 38;
/** Notes the line's length so far in four bytes of its opening, at the field's number. */
export const OFFSET = 39;

/** Go prints 123456 and 0.0001 in full, and anything further from 1 with an exponent. */
export const MAX_WHOLE_DIGITS = 6;
export const MAX_LEADING_ZEROS = 3;
