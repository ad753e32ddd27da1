import { type Entries, Flag } from "../log/entries.ts";
import { tsoAt, tsoMs } from "../model/position.ts";

/** Gives each transaction a commit-ts: its own where that keeps them rising, and otherwise the next one free. */
export class CommitClock {
  last: bigint;
  private lastMs: number;
  private readonly startTs: bigint | undefined;

  constructor(last: bigint, startTs: bigint | undefined) {
    this.last = last;
    this.lastMs = tsoMs(last);
    this.startTs = startTs;
  }

  /** `entry` is the transaction's last change: a binlog stamps each statement with its own time. */
  assign(entries: Entries, entry: number): bigint {
    const ms = commitMsOf(entries, entry);
    const own = ms < this.lastMs ? 0n : ownTs(entries, entry);
    this.last = own > this.last ? own : this.last + 1n;
    this.lastMs = Math.max(this.lastMs, ms);
    return this.last;
  }

  /** A binlog's times are whole seconds, so all of the starting second is let through. */
  precedesStart(entries: Entries, entry: number): boolean {
    if (this.startTs === undefined) return false;
    if (entries.has(entry, Flag.tso)) return ownTs(entries, entry) < this.startTs;
    return commitMsOf(entries, entry) < Math.floor(tsoMs(this.startTs) / 1000) * 1000;
  }
}

function commitMsOf(entries: Entries, entry: number): number {
  if (entries.has(entry, Flag.tso)) return entries.high(entry);
  return Math.floor(entries.commitMs(entry) || entries.arrivalMs(entry));
}

function ownTs(entries: Entries, entry: number): bigint {
  return tsoAt(commitMsOf(entries, entry), entries.has(entry, Flag.tso) ? entries.low(entry) : 0);
}
