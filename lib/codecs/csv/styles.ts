/** How a field of a `LineTemplate` is written. assembly/rows/ is compiled with this file too, so it holds only numbers. */

// Of a cell.
export const STRING = 0;
export const BARE = 1;
export const FLOAT = 2;
export const BINARY = 3;
export const UNTYPED = 4;

// Of the rest of a line.
export const COMMIT_TS = 5;
export const SEQ = 6;

/** Go prints 123456 and 0.0001 in full, and anything further from 1 with an exponent. */
export const MAX_WHOLE_DIGITS = 6;
export const MAX_LEADING_ZEROS = 3;
