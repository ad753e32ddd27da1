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
/** What `writeRow` puts before a row's cells. Those must be all the fields after it. */
export const ROW_LENGTH = 9;
/** A cell as a packed row has it. */
export const PACKED = 10;

/** Go prints 123456 and 0.0001 in full, and anything further from 1 with an exponent. */
export const MAX_WHOLE_DIGITS = 6;
export const MAX_LEADING_ZEROS = 3;
