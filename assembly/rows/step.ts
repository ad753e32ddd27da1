/** What is done to each cell of a column. lib/transform/kernel/steps.ts writes these words. */
@unmanaged
export class Step {
  /** The cell of the producer's row; -1 where the shape lacks the column. */
  from: i32;
  isUntyped: i32;
  // The rest is the reader's `Shortcut`.
  keeps: i32;
  /** A bit for each. */
  keptTags: i32;
  rewrites: i32;
  digits: i32;
  sentDigits: i32;
  /** Up to four bytes that a cell must not begin with, and the bits that they take; then the same for its end. */
  beginning: u32;
  beginningBits: u32;
  ending: u32;
  endingBits: u32;
}

/** Its steps follow it. */
@unmanaged
export class Projection {
  count: i32;
  /** How many cells the producer's rows have. */
  sentCount: i32;
}

export function stepOf(projection: Projection, cell: i32): Step {
  return changetype<Step>(changetype<usize>(projection) + offsetof<Projection>() + cell * offsetof<Step>());
}
