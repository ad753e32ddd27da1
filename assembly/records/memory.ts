/**
 * Memory has a fixed size, since growing it would detach JavaScript's views and slow every typed array in the process.
 * A page costs nothing until it is written to.
 */
import { outOfMemory } from "./host";

const MIB: usize = 1 << 20;

/** Records, with room to read past the end of the largest. */
export const RECORDS: usize = MIB;
/** The rows of the current record. An empty one takes three bytes there and eight here. */
export const ROWS: usize = RECORDS + 17 * MIB;

/** A block of a batch's messages, what is known of each, and the digits of their sequence numbers. */
export const MAX_BLOCK_BYTES: usize = MIB;
export const MAX_MESSAGES: i32 = 1024;
export const BLOCK: usize = ROWS + 48 * MIB;
export const MESSAGES: usize = BLOCK + 2 * MIB;
export const SEQUENCES: usize = MESSAGES + MIB;
/** Where the cells of one row's images are. */
export const CELLS: usize = SEQUENCES + MIB;
/** What is made of a block. */
export const MAX_ENTRIES: i32 = 1 << 14;
export const MAX_BODIES_BYTES: usize = 3 * MIB;
export const ENTRIES: usize = CELLS + MIB;
export const BODIES: usize = ENTRIES + 2 * MIB;

/** All that has been learned. */
export const ARENA: usize = BODIES + MAX_BODIES_BYTES;

let free: usize = ARENA;

/** Gives zeros. */
export function allocate(bytes: usize): usize {
  const start = free;
  // The margin is for comparisons, which read sixteen bytes at a time.
  if (start + bytes + 32 > (<usize>memory.size()) << 16) outOfMemory();
  free = (start + bytes + 3) & ~3;
  memory.fill(start, 0, bytes);
  return start;
}

export function allocatedBytes(): usize {
  return free - ARENA;
}

export function freeAll(): void {
  free = ARENA;
}
