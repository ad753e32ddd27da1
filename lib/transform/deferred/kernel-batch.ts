/** Some whole transactions of a share, in the words of assembly/rows/transactions.ts. */
import type { ChangeId } from "../../log/logged-change.ts";
import type { Window } from "../../log/window.ts";
import type { RowKernel } from "../kernel/kernel.ts";
import { type Listing, Trait } from "./backlog.ts";

const TURN_WORDS = 4;
const TRANSACTION_BYTES = 16;

export class KernelBatch {
  /** The share's transactions that the kernel holds. */
  from = 0;
  to = 0;
  private readonly kernel: RowKernel;
  private readonly listing: Listing;
  private readonly changes: Window;
  private readonly courses: Int32Array;

  /** `courses` are their addresses. */
  constructor(kernel: RowKernel, listing: Listing, changes: Window, courses: Int32Array) {
    this.kernel = kernel;
    this.listing = listing;
    this.changes = changes;
    this.courses = courses;
  }

  /** Takes about `wantedBytes`, or nothing if the first transaction is too large. */
  load(from: number, wantedBytes: number): void {
    const { at, view } = this.kernel;
    const { ids, ends, traits, commitTs } = this.listing;
    const firstRow = from > 0 ? (ends[from - 1] as number) : 0;
    let to = from;
    let row = firstRow;
    let bytes = 0;
    for (; to < ends.length && bytes < wantedBytes; to++) {
      const end = ends[to] as number;
      const more = end - firstRow > at.MAX_BATCH_ROWS ? Infinity : this.addTurns(row, end, firstRow, bytes);
      if (bytes + more > at.MAX_BATCH_BYTES) break;
      const address = at.TRANSACTIONS + (to - from) * TRANSACTION_BYTES;
      view.setBigUint64(address, commitTs[to] as bigint, true);
      view.setInt32(address + 8, end - firstRow, true);
      view.setUint16(address + 12, traits[to] as number, true);
      view.setUint16(address + 14, (traits[to] as number) & Trait.reorders, true);
      bytes += more;
      row = end;
    }
    this.changes.copyBodies(ids.subarray(firstRow, row), this.kernel.bytes, at.BODIES);
    this.from = from;
    this.to = to;
  }

  /** Returns the bytes of their bodies, which will follow `earlierBytes`. */
  private addTurns(from: number, to: number, firstRow: number, earlierBytes: number): number {
    const { at, words } = this.kernel;
    const { ids, turns } = this.listing;
    const { entries } = this.changes;
    let bytes = 0;
    for (let row = from, word = (at.TURNS >> 2) + (from - firstRow) * TURN_WORDS; row < to; row++) {
      const id = ids[row] as ChangeId;
      words[word++] = at.BODIES + earlierBytes + bytes;
      words[word++] = entries.bodyBytes(id);
      words[word++] = entries.kindNumber(id);
      words[word++] = this.courses[(turns[row] as number) >>> 1] as number;
      bytes += entries.bodyBytes(id);
    }
    return bytes;
  }
}
