/** What a cell's header says of it. assembly/ is compiled with this file too, so it holds only numbers. */

export const ABSENT = 0;
/** Text with no quote, backslash or control character, which every format can copy as it is. */
export const PLAIN = 1;
/** Text with at least one of those. */
export const TEXT = 2;
/** The source text of a bare JSON value: a number, a boolean, an array or an object. */
export const LITERAL = 3;
export const NULL = 4;
