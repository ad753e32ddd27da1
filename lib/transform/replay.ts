/**
 * After `resume --from`, a replica may already have what lies below the threshold. Rows with a key end the same when
 * they are written again. Those without one do not, and nor do statements that move rows or values between names.
 */
import type { LoggedChange } from "../log/logged-change.ts";
import { tsoMs } from "../model/position.ts";
import { keysOf } from "../ordering/keys.ts";
import { reachOf } from "../schema/ddl/reach.ts";
import { DdlType } from "../schema/events.ts";
import type { TableName } from "../schema/table.ts";
import type { Outcome } from "./ddl/apply.ts";
import type { Tables } from "./tables.ts";

const ROWS_AGAIN = "It has no known key, and a replay has changed rows that the replica may have changed already.";
const MOVED_AGAIN = "A replay has moved its rows or their values, which the replica may have done already.";

export class Replay {
  private readonly tables: Tables;
  private readonly thresholdTs: bigint;
  private readonly untilMs: number;

  /** `thresholdTs` is left out unless a replica is being replayed into. */
  constructor(tables: Tables, thresholdTs = 0n) {
    this.tables = tables;
    this.thresholdTs = thresholdTs;
    this.untilMs = tsoMs(thresholdTs);
  }

  private mayRepeat(change: LoggedChange): boolean {
    return this.untilMs > 0 && (change.commitMs || change.arrivalMs) <= this.untilMs;
  }

  /** For a row that is added to what the replica has. Ask before the ledger notes it: only a table's first can mark it. */
  row(change: LoggedChange): void {
    if (!this.mayRepeat(change)) return;
    const { loads, catalog, stale } = this.tables;
    const { table, filled } = loads.ofShape(change.shape);
    // A table that the replay has emptied or loaded holds nothing from before.
    if (filled === undefined && keysOf(catalog, change.shape).state !== "known") stale.mark(table, "gap", ROWS_AGAIN);
  }

  /** Call it once the marks have followed all of the statement. */
  async statement(change: LoggedChange, outcomes: readonly Outcome[]): Promise<void> {
    if (!this.mayRepeat(change)) return;
    const { catalog, stale } = this.tables;
    const moved: TableName[] = [];
    for (const { type, subject, renamedFrom, renamedColumns } of outcomes.filter((outcome) => "sql" in outcome)) {
      if (renamedFrom || renamedColumns) moved.push(subject);
      if (type === DdlType.exchangePartition) moved.push(...(await reachOf(change.ddl())).movedTo);
    }
    for (const table of moved) if (catalog.entry(table)) stale.mark(table, "ddl", MOVED_AGAIN);
  }

  /** For an edit of a merged table that does harm the second time. */
  shardMoved(shard: TableName, commitTs: bigint): void {
    if (commitTs < this.thresholdTs) this.tables.stale.mark(shard, "ddl", MOVED_AGAIN);
  }
}
