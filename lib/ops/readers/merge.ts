/** Merges a lake's lanes and events by commit-ts, into groups of steps. */
import { countWhile } from "../../base/search.ts";
import type { RowEvent, Transaction } from "../../schema/events.ts";
import type { Step } from "../../sinks/mysql/feed.ts";
import type { LakeRow } from "./lake-row.ts";
import type { Lane } from "./lane.ts";

const ROWS_PER_GROUP = 2000;

/** A DDL, or a boundary of a load. */
export type Event = { readonly ts: bigint; readonly step: Step };

export async function* merged(
  lanes: readonly Lane[],
  events: readonly Event[],
  limitTs: bigint,
): AsyncGenerator<Step[]> {
  const isDue = (lane: Lane) => lane.head !== undefined && lane.head.commitTs <= limitTs;
  // Of one transaction's lanes, those with a delete go first: a key can move between partitions.
  const compare = (a: Lane, b: Lane) =>
    Number(a.order - b.order) ||
    (a.head?.commitTs ? Number(b.head?.kind === "delete") - Number(a.head.kind === "delete") : 0) ||
    (a.name < b.name ? -1 : 1);
  const waiting = lanes.filter(isDue).sort(compare);
  const moved = new Set<Lane>();
  let [steps, rows, count] = [[] as Step[], [] as RowEvent[], 0];
  let transaction: Transaction | undefined;

  function hand(ends: boolean): void {
    if (transaction)
      steps.push({
        transaction,
        rows,
        marks: ends ? new Map([...moved].map(({ name, mark }) => [name, mark])) : undefined,
      });
    rows = [];
    if (!ends) return;
    transaction = undefined;
    moved.clear();
  }

  for (let next = 0; waiting.length > 0 || next < events.length; ) {
    const [lane, event] = [waiting[0], events[next]];
    if (event && (!lane || event.ts <= lane.order)) {
      hand(true);
      steps.push(event.step);
      next++;
    } else if (lane) {
      const { kind, commitTs, before, after, partial = false } = lane.head as LakeRow;
      if (commitTs !== transaction?.commitTs) hand(true);
      transaction ??= { commitTs, net: false, snapshot: false, late: false };
      rows.push({ kind, table: lane.table, transaction, before, after, partial, split: false });
      moved.add(lane);
      lane.pass();
      if (!lane.head) await lane.load();
      if (!isDue(lane)) waiting.shift();
      else if (waiting[1] && compare(lane, waiting[1]) > 0)
        waiting.splice(placeAmong(waiting, waiting.shift() as Lane, compare), 0, lane);
    }
    if (++count % ROWS_PER_GROUP > 0) continue;
    hand(transaction?.commitTs === 0n);
    yield steps;
    steps = [];
  }
  hand(true);
  yield steps;
}

function placeAmong(sorted: readonly Lane[], lane: Lane, compare: (a: Lane, b: Lane) => number): number {
  return countWhile(sorted.length, (at) => compare(sorted[at] as Lane, lane) < 0);
}
