/**
 * Which updates become a delete of the old row and an insert of the new one. The first line that fits decides.
 *
 * | The update                              | Where                    | Is             | Because                         |
 * | --------------------------------------- | ------------------------ | -------------- | ------------------------------- |
 * | lacks its old row, or part of its new   | everywhere               | whole          | a half would be missing         |
 * | any                                     | safe-mode                | split          | halves are safe to repeat       |
 * | is below the threshold, late or loaded  | `appliesRows`            | split          | the table may hold it already   |
 * | any other                               | `appliesRows`            | whole          | SQL can change a key            |
 * | is below the threshold                  | split-before-threshold * | split          | a consumer may have applied it  |
 * | changes a primary or unique key         | everywhere *             | split          | the old key must be seen to go  |
 * | is of a table that has no key           | `newRowOnly` *           | split          | only the old row names the row  |
 * | is of a table whose key is not known    | `mergesByKey`            | split in place | only the old row names the row  |
 * | takes its row to another partition      | `movesPartition`         | split in place | its changes could overtake      |
 * | any other                               | everywhere               | whole          |                                 |
 *
 * `output-raw-change-event` turns off the lines with a star.
 */
import { ABSENT, Cells } from "../model/row.ts";
import type { RowEvent, TableVersion, Transaction } from "../schema/events.ts";

/** What a sink says of itself. With none of these, only key changes are split. */
export interface SplitPolicy {
  /** It applies rows to tables by itself. */
  readonly appliesRows?: boolean;
  /** It may write an update without the old row. */
  readonly newRowOnly?: boolean;
  /** Its readers keep the latest row of each key. Halves that are split in place for them share one `seq`. */
  readonly mergesByKey?: boolean;
  movesPartition?(update: RowEvent): boolean;
  /** Whether `movesPartition` is false for all of this table's updates. */
  keepsPartitions?(table: TableVersion): boolean;
}

/** The policy of a sink that stores updates whole, and asks the rule itself as it publishes: the threshold can rise. */
export const WHEN_PUBLISHING = "when-publishing";

export interface SplitSettings {
  readonly thresholdTs: bigint;
  readonly safeMode: boolean;
  readonly splitBeforeThreshold?: boolean;
  readonly outputRawChangeEvent?: boolean;
}

/** Where a transaction's deletes go first, "split" halves part, and those "in place" stay side by side. */
export type Split = "whole" | "split" | "in-place" | "in-place-one-seq";

export interface SplitRule {
  /** `keyless` says that the table is known to have no key. */
  of(event: RowEvent, keyless: boolean): Split;
  /** Whether every update of this transaction is split, if it can be. */
  splitsAll(transaction: Transaction): boolean;
  /** Whether, in other transactions, an update that changes no key is sure to stay whole. */
  splitsOnlyKeyChanges(table: TableVersion, keyless: boolean): boolean;
}

export function splitRule(policy: SplitPolicy | typeof WHEN_PUBLISHING, settings: SplitSettings): SplitRule {
  return policy === WHEN_PUBLISHING ? NEVER : new Splitting(policy, settings);
}

const NEVER: SplitRule = { of: () => "whole", splitsAll: () => false, splitsOnlyKeyChanges: () => true };

class Splitting implements SplitRule {
  private readonly policy: SplitPolicy;
  private readonly thresholdTs: bigint;
  private readonly safeMode: boolean;
  private readonly splitBeforeThreshold: boolean;
  private readonly raw: boolean;

  constructor(policy: SplitPolicy, settings: SplitSettings) {
    this.policy = policy;
    this.thresholdTs = settings.thresholdTs;
    this.safeMode = settings.safeMode;
    this.splitBeforeThreshold = settings.splitBeforeThreshold === true;
    this.raw = settings.outputRawChangeEvent === true;
  }

  splitsAll({ commitTs, late, snapshot }: Transaction): boolean {
    if (this.safeMode) return true;
    if (this.policy.appliesRows) return commitTs < this.thresholdTs || late || snapshot;
    return !this.raw && this.splitBeforeThreshold && commitTs < this.thresholdTs;
  }

  splitsOnlyKeyChanges(table: TableVersion, keyless: boolean): boolean {
    return this.ofSameKeys(table, keyless) === "whole";
  }

  of(event: RowEvent, keyless: boolean): Split {
    const { policy } = this;
    if (!canSplit(event)) return "whole";
    if (this.splitsAll(event.transaction)) return "split";
    if (policy.appliesRows) return "whole";
    if (!this.raw && changesKey(event)) return "split";
    const split = this.ofSameKeys(event.table, keyless);
    return split === "in-place" && !policy.movesPartition?.(event) ? "whole" : split;
  }

  /** For the table's updates that change no key. "in-place" holds only for those that do move. */
  private ofSameKeys(table: TableVersion, keyless: boolean): Split {
    const { policy } = this;
    if (!this.raw && keyless && policy.newRowOnly) return "split";
    if (policy.mergesByKey && table.keyCells.length === 0) return "in-place-one-seq";
    return policy.movesPartition && !policy.keepsPartitions?.(table) ? "in-place" : "whole";
  }
}

const oldCells = new Cells();
const newCells = new Cells();

/** Without an old image there is nothing to delete, and from a partial new one nothing whole to insert. */
export function canSplit(event: RowEvent): boolean {
  return event.kind === "update" && event.before !== undefined && !event.partial;
}

/** Whether an update is seen to change a column of the primary key or of a unique index. */
function changesKey({ kind, table, before, after }: RowEvent): boolean {
  if (kind !== "update" || !before || !after || table.uniqueCells.length === 0) return false;
  oldCells.load(before);
  newCells.load(after);
  for (let at = 0; at < table.uniqueCells.length; at++) {
    const cell = table.uniqueCells[at] as number;
    const known = oldCells.tag(cell) !== ABSENT && newCells.tag(cell) !== ABSENT;
    if (known && !oldCells.equals(cell, newCells)) return true;
  }
  return false;
}

/** For an update that `canSplit`. */
export function splitUpdate({ table, transaction, before, after }: RowEvent): [RowEvent, RowEvent] {
  return [
    { kind: "delete", table, transaction, before, after: undefined, partial: false, split: true },
    { kind: "insert", table, transaction, before: undefined, after, partial: false, split: true },
  ];
}
