/** The words of a `Recipe`. assembly/records/ is compiled with this file too, so it holds only numbers. */

// Whose rules give a change's provenance: see assembly/records/provenance.ts.
export const MAXWELL = 0;
export const CANAL = 1;
export const DMS = 2;
export const DEBEZIUM = 3;
export const DEBEZIUM_WITH_TSO = 4;

// In place of a cell's number.
export const TAKES_NULL = -1;
export const TAKES_NOTHING = -2;

// In place of a list of cells.
export const NO_ROW = 0;
export const MAIN_IMAGE = 1;
export const OLD_IMAGE = 2;

/** The row that ends one of Maxwell's transactions has no `xoffset`. */
export const LAST_STEP = 1099511627776.0;
/** A binlog counts seconds in 32 bits. */
export const LATEST_MS = 4294967296000.0;
