/** An entry of a segment's index, as lib/log/entries.ts lays it out. */
@unmanaged
export class Entry {
  arrivalMs: f64;
  high: f64;
  low: f64;
  step: f64;
  transaction: f64;
  commitMs: f64;
  serverId: u32;
  shape: i32;
  bodyBytes: usize;
  /** Its kind, and above that its flags. */
  traits: i32;
}

export const POSITIONED = 1 << 8;
export const TSO = 2 << 8;
export const OPENS_RECORD = 8 << 8;
export const OPENS_MESSAGE = 16 << 8;
export const GTID = 1 << 19;
export const PREVIOUS = 1 << 20;
export const NEXT = 1 << 21;
export const TABLE_STEP = 1 << 22;
export const SENT_US = 1 << 23;
