/** Takes a sequenced log to a sink. Its writer has settled the order and says where loads begin and end, so nothing is judged. */
import type { ChangeId } from "../../log/logged-change.ts";
import { transactionEnd } from "../../ordering/transactions.ts";
import { Cascades } from "../ddl/cascades.ts";
import type { Rows } from "../rows.ts";
import { followDefinition } from "./definitions.ts";
import { FollowedTables, tableOf } from "./followed-tables.ts";
import type { SequencedParts } from "./parts.ts";

const REDRIVEN = "A change to it has come back from quarantine, and a load brings the row as it is now.";

export class SequencedPipeline {
  private readonly parts: SequencedParts;
  private readonly rows: Rows;
  private readonly followed: FollowedTables;
  private readonly cascades: Cascades;

  constructor(parts: SequencedParts, rows: Rows) {
    this.parts = parts;
    this.rows = rows;
    this.followed = new FollowedTables(parts);
    this.cascades = new Cascades(parts.tables, parts.rules, parts.loading);
  }

  async deliver(list: readonly ChangeId[]): Promise<void> {
    const { parts, followed } = this;
    for (let start = 0, end = 0; start < list.length; start = end) {
      end = transactionEnd(parts.changes, list, start);
      const last = parts.changes.at(list[end - 1] as ChangeId);
      if (!last.isRow) await parts.deferral?.settle(parts, this.rows);
      if (last.isRow) await this.transaction(list, start, end);
      else if (last.kind === "ddl") await followDefinition(parts, followed, last);
      else if (last.kind === "notice") followed.notice(last);
      else if (last.load?.role === "begin") followed.beginLoad(last);
      else followed.endLoad(last);
    }
    await parts.deferral?.settle(parts, this.rows);
  }

  /** What has been in quarantine may be older than anything since, so it is not delivered. */
  redriven(list: readonly ChangeId[]): void {
    const { changes, counts, tables } = this.parts;
    for (const change of list.map((id) => changes.at(id)).filter(({ isRow }) => isRow)) {
      counts.rows++;
      counts.duplicates++;
      tables.stale.mark(tableOf(change.shape), "gap", REDRIVEN);
    }
  }

  private async transaction(list: readonly ChangeId[], start: number, end: number): Promise<void> {
    const { changes, clock, counts, output, sink, router } = this.parts;
    const last = changes.at(list[end - 1] as ChangeId);
    counts.rows += end - start;
    if (clock.precedesStart(last)) {
      counts.filtered += end - start;
      return;
    }
    // Asking notes a table's first rows. A replica needs that ahead, since no cascade leads into an empty table.
    for (let at = start; (router || sink.runsDdl) && at < end; at++) {
      const change = changes.at(list[at] as ChangeId);
      if (this.followed.takes(change.shape)) router?.expect(change);
    }
    const transaction = { commitTs: clock.assign(last), net: false, snapshot: last.isSnapshot, late: false };
    this.parts.deferral?.closeForCascade(this.parts, this.cascades, list, start, end);
    const deferral = this.parts.deferral?.takes(end - start) ? this.parts.deferral : undefined;
    if (!deferral && this.parts.deferral) await this.parts.deferral.settle(this.parts, this.rows);
    output.begin(false);
    for (let at = start; at < end; at++) {
      const change = changes.at(list[at] as ChangeId);
      const isTaken = this.followed.takes(change.shape);
      if (!isTaken) counts.filtered++;
      else if (!change.isSnapshot) this.parts.replay.row(change);
      const isDelivered =
        isTaken &&
        (deferral
          ? deferral.add(this.parts, change, transaction, false, false)
          : this.rows.deliver(change, transaction, undefined, false));
      if (this.cascades.mayFollow(change))
        this.cascades.follow(change, change, isDelivered && sink.runsDdl === true && this.followed.areWhole);
      if (output.needsDrain) await output.drain();
    }
  }
}
