import type { ChangeBatch, ChangeId, LoggedChange } from "../log/logged-change.ts";

/** Whether `next`, which follows `change` in delivery order, belongs to its transaction. */
export function continuesTransaction(change: LoggedChange, next: LoggedChange): boolean {
  if (!change.isRow || !next.isRow) return false;
  if (change.isSequenced) return change.isContinued && change.isSnapshot === next.isSnapshot;
  if (change.isSnapshot || next.isSnapshot) return false;
  const { transaction } = next;
  if (transaction !== undefined && !next.hasTso) return transaction === change.transaction;
  return next.hasPosition ? change.compareEvents(next) === 0 : !next.opensMessage;
}

/** The index after the transaction that starts at `start`. */
export function transactionEnd(changes: ChangeBatch, list: readonly ChangeId[], start: number): number {
  let end = start + 1;
  while (
    end < list.length &&
    continuesTransaction(changes.at(list[end - 1] as ChangeId), changes.at(list[end] as ChangeId))
  )
    end++;
  return end;
}
