/** What is done to each cell of a column. lib/transform/kernel/steps.ts writes these. */
@unmanaged
export class Step {
  /** The cell of the producer's row; -1 where the shape lacks the column. */
  from: i32;
  isUntyped: bool;
  // The rest is the reader's `Shortcut`.
  keeps: u8;
  /** A bit for each. */
  keptTags: u8;
  rewrites: u8;
  digits: i16;
  sentDigits: u8;
  /** Four bytes that a cell must not begin with, and four that it must not end with. Zeros stand for any. */
  beginning: u32;
  ending: u32;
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
