import { type Entries, Flag } from "../log/entries.ts";
import type { ChangeBatch, ChangeId } from "../log/logged-change.ts";

/** Whether `next`, which follows `last` in delivery order, belongs to its transaction. */
export function continuesTransaction(entries: Entries, last: ChangeId, next: ChangeId): boolean {
  if (!entries.isRow(last) || !entries.isRow(next)) return false;
  const before = entries.flags(last);
  const flags = entries.flags(next);
  if (before & Flag.sequenced) return (before & Flag.continued) !== 0 && ((before ^ flags) & Flag.snapshot) === 0;
  if ((before | flags) & Flag.snapshot) return false;
  const transaction = entries.transaction(next);
  if (!(flags & Flag.tso) && !Number.isNaN(transaction)) return transaction === entries.transaction(last);
  return flags & Flag.positioned ? entries.compareEvents(last, next) === 0 : !(flags & Flag.opensMessage);
}

/** The index after the transaction that starts at `start`. */
export function transactionEnd({ entries }: ChangeBatch, list: readonly ChangeId[], start: number): number {
  let end = start + 1;
  while (end < list.length && continuesTransaction(entries, list[end - 1] as ChangeId, list[end] as ChangeId)) end++;
  return end;
}
