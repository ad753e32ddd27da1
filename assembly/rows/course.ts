import { Projection } from "./step";
import { Template } from "./template";

/** As in lib/log/entries.ts. */
export const INSERT = 0;
export const UPDATE = 1;
export const DELETE = 2;

/** The lines of one table of the sink. */
@unmanaged
export class Target {
  start: usize;
  end: usize;
  lastTransaction: i32;
}

/** How the rows of one shape become lines. lib/transform/deferred/kernel-courses.ts writes these words, and reads the counts. */
@unmanaged
export class Course {
  /** Of the lines just made: one count for each kind, the updates that lacked their old row, and the first transaction. */
  inserts: i32;
  updates: i32;
  deletes: i32;
  withoutOldRow: i32;
  firstTransaction: i32;
  target: Target;

  projection: Projection;
  template: Template;
  /** Unless they change one of the unique cells. */
  keepsUpdatesWhole: i32;
  uniqueCells: usize;
  uniqueCellsEnd: usize;
  /** A packed row of cells that every line has, and which count on from the projection's. */
  constants: usize;
  constantsEnd: usize;
  constantCount: i32;
  /** What a line can take up beyond three times its body. */
  extraBytes: usize;
}

/** A row, in the order of its transaction. lib/transform/deferred/kernel-batch.ts writes these words. */
@unmanaged
export class Turn {
  body: usize;
  bodyBytes: usize;
  kind: i32;
  /** Zero if its rows cannot be taken. */
  course: Course;
}

/** lib/transform/deferred/kernel-batch.ts writes these words. */
@unmanaged
export class Transaction {
  commitTs: u64;
  /** The number of the turn after its last. */
  end: i32;
  traits: u16;
  /** Its deletes go first, then its updates. */
  reorders: u16;
}
