/** The areas of the row kernel's memory, which has a fixed size. Each leaves a margin for sixteen-byte reads and writes. */

const MIB: usize = 1 << 20;

/** Two images of the most columns that a record may have. */
export const MAX_CELLS: i32 = 2 * 8192;
export const REWRITTEN_BYTES: usize = 32;

// For one row at a time.
export const MAX_ROW_BYTES: usize = MIB;
export const ROW: usize = MIB;
export const PACKED: usize = ROW + 2 * MIB;
export const PROJECTION: usize = PACKED + 2 * MIB;
export const SENT_CELLS: usize = PROJECTION + MIB;
export const OLD_CELLS: usize = SENT_CELLS + MIB;
export const NEW_CELLS: usize = OLD_CELLS + 2 * MIB;

// For a batch of transactions.
export const MAX_BATCH_ROWS: i32 = 1 << 16;
export const MAX_BATCH_BYTES: usize = 4 * MIB;
export const MAX_COURSES_BYTES: usize = 15 * MIB;
export const MAX_LINES_BYTES: usize = 15 * MIB;
export const COURSES: usize = NEW_CELLS + 2 * MIB;
export const BODIES: usize = COURSES + 16 * MIB;
export const TURNS: usize = BODIES + 5 * MIB;
export const TRANSACTIONS: usize = TURNS + MIB;
export const TAKEN: usize = TRANSACTIONS + MIB;
export const NOTES: usize = TAKEN + MIB;
export const LINES: usize = NOTES + MIB;
export const SORTED_LINES: usize = LINES + 16 * MIB;
