/**
 * A read can go out ahead of changes that it has seen. That does no harm with rows, which end the same when they are
 * written again. But a statement must not run on rows that were read after it, so it has to go out first.
 */
import type { ChangeId, LoggedChange } from "../../log/logged-change.ts";
import type { Window } from "../../log/window.ts";
import type { Shape } from "../../model/change.ts";
import { columnAspect } from "../../schema/ddl/aspects.ts";
import { type DdlReach, reachOf } from "../../schema/ddl/reach.ts";
import { isAlike } from "../../schema/table.ts";
import type { Membership } from "./assign.ts";
import { mayBeOlder, mayHaveSeen, precedes, type Rank, rankOf } from "./rank.ts";

interface Statement {
  readonly change: LoggedChange;
  readonly reach: DdlReach;
}

/** Lowers `ripeBeforeMs`, by less than `settle`, so that a read waits for a statement that it may have seen. */
export function ripeBesideReads(
  changes: Window,
  { unordered, pending }: Record<"unordered" | "pending", readonly ChangeId[]>,
  ripeBeforeMs: number,
  settleMs: number,
): number {
  if (unordered.length === 0) return ripeBeforeMs;
  const unripe = statementsIn(changes, pending).filter(({ arrivalMs }) => arrivalMs >= ripeBeforeMs);
  for (const id of unripe.length > 0 ? changes.runsWhere(unordered, ({ load }) => load !== undefined) : []) {
    const part = changes.at(id);
    const { arrivalMs } = part;
    if (arrivalMs >= ripeBeforeMs) break;
    const rank = rankOf(part);
    if (unripe.some((one) => one.arrivalMs < arrivalMs + settleMs && mayHaveSeen(rank, one))) return arrivalMs;
  }
  return ripeBeforeMs;
}

/** Raises the rank of each read without a position above the statements that its rows show it to have seen. */
export async function rankAboveSeen(
  changes: Window,
  sorted: readonly ChangeId[],
  memberships: ReadonlyMap<ChangeId, Membership>,
): Promise<void> {
  const statements: Statement[] = [];
  for (const change of memberships.size > 0 ? statementsIn(changes, sorted) : [])
    statements.push({ change, reach: await reachOf(change.ddl()) });

  let last: { rank: Rank; shape: Shape } | undefined;
  for (const [id, { rank, load }] of statements.length > 0 ? memberships : []) {
    const { shape } = changes.at(id);
    if (rank.readAt || load?.told || (last?.rank === rank && last.shape === shape)) continue;
    last = { rank, shape };
    const following = statements.slice(statements.findLastIndex(({ change }) => precedes(change, rank)) + 1);
    const possible = following.filter(({ change }) => mayBeOlder(change, rank.startMs));
    rank.seenThrough = lastShownBy(shape, possible)?.position ?? rank.seenThrough;
  }
}

/** A name shows that a statement was seen if that brought it in, and none before it had used it. */
function lastShownBy(shape: Shape, statements: readonly Statement[]): LoggedChange | undefined {
  const table = { database: shape.database, name: shape.table };
  const unused = new Set(shape.columns.map(({ name }) => columnAspect(name)));
  let [shown, isFirst]: [LoggedChange | undefined, boolean] = [undefined, true];
  for (const { change, reach } of statements.filter(({ reach }) => reach.touches(shape))) {
    for (const { before, after, aspects, newColumns } of reach.subjects) {
      const [wasHere, isHere] = [isAlike(before, table), isAlike(after, table)];
      if (!wasHere && !isHere) continue;
      const movesIn = isFirst && !wasHere;
      // From here on, the name may be that of another table.
      if (!movesIn && aspects.includes("all")) return shown;
      if (movesIn || newColumns.some((name) => unused.has(columnAspect(name)))) shown = change;
      for (const aspect of aspects) unused.delete(aspect);
      isFirst = false;
    }
  }
  return shown;
}

function statementsIn(changes: Window, ids: readonly ChangeId[]): LoggedChange[] {
  return changes.runsWhere(ids, ({ kind }) => kind === "ddl").map((id) => changes.at(id));
}
