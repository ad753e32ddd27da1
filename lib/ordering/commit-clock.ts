import type { LoggedChange } from "../log/logged-change.ts";
import { tsoAt, tsoMs } from "../model/position.ts";

/** Gives each transaction a commit-ts: its own where that keeps them rising, and otherwise the next one free. */
export class CommitClock {
  last: bigint;
  /** The latest source time that it has been shown. With several sources, `last` may be another's. */
  sourceMs: number;
  private lastMs: number;
  private readonly startTs: bigint | undefined;

  constructor(last: bigint, startTs: bigint | undefined) {
    this.last = last;
    // Not as an initializer: a field that starts as a small integer makes V8 compile the pipeline again when it grows.
    this.sourceMs = 0;
    this.lastMs = tsoMs(last);
    this.startTs = startTs;
  }

  /** `change` is the transaction's last: a binlog stamps each statement with its own time. */
  assign(change: LoggedChange): bigint {
    const ms = commitMsOf(change);
    const mayLead = change.hasTso ? ms >= this.lastMs : ms > this.lastMs;
    const own = mayLead ? ownTs(change) : 0n;
    this.last = own > this.last ? own : this.last + 1n;
    this.lastMs = Math.max(this.lastMs, ms);
    this.sourceMs = Math.max(this.sourceMs, ms);
    return this.last;
  }

  /** For an event that the source did not stamp. As the first of a replay, it must follow what the sink holds. */
  next(): bigint {
    if (this.last === 0n && this.startTs) this.last = this.startTs - 1n;
    return ++this.last;
  }

  /** The same, just ahead of `change`. Even as a changefeed's first, it must follow what the sink may hold already. */
  before(change: LoggedChange): bigint {
    if (this.last === 0n && ownTs(change) > 2n) this.last = ownTs(change) - 2n;
    return this.next();
  }

  /** A binlog's times are whole seconds, so all of the starting second is let through. */
  precedesStart(change: LoggedChange): boolean {
    if (this.startTs === undefined) return false;
    if (change.hasTso) return ownTs(change) < this.startTs;
    return commitMsOf(change) < Math.floor(tsoMs(this.startTs) / 1000) * 1000;
  }
}

function commitMsOf(change: LoggedChange): number {
  return change.hasTso ? change.tsoMs : Math.floor(change.commitMs || change.arrivalMs);
}

function ownTs(change: LoggedChange): bigint {
  return tsoAt(commitMsOf(change), change.hasTso ? change.offset : 0);
}
