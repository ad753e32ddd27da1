/**
 * A snapshot opens by "dropping" all that it is about to read. A table that then gets no row was empty or gone, or else
 * the snapshot was told to pass it over. Only a mark is right for both.
 */
import type { LoggedChange } from "../log/logged-change.ts";
import type { Position } from "../model/position.ts";
import { mayHoldRows } from "../ordering/loads/contents.ts";
import type { LedgerEntry } from "../ordering/loads/ledger.ts";
import { compareOffsets, precedes, rankOf } from "../ordering/loads/rank.ts";
import { reachOf } from "../schema/ddl/reach.ts";
import type { Tables } from "./tables.ts";

const UNREAD = "A snapshot brought no row of it, so it may be empty or gone at the source.";

/** For each statement of a snapshot. It may go out ahead of older changes, so whether a table has rows is asked later. */
export async function awaitRows({ loads }: Tables, statement: LoggedChange): Promise<void> {
  const rank = rankOf(statement);
  const { readAt } = rank;
  const { emptied } = await reachOf(statement.ddl());
  if (!readAt) return;
  const isOlder = ({ firstChange, load }: LedgerEntry) =>
    load?.readAt ? compareOffsets(load.readAt, readAt) < 0 : !firstChange || precedes(firstChange, rank);
  for (const { before } of emptied) {
    const named =
      before.name === ""
        ? loads.entries().filter(({ table }) => table.database === before.database)
        : [loads.of(before)];
    for (const entry of named.filter(isOlder)) {
      entry.awaitedAt = readAt;
      loads.revision++;
    }
  }
}

/** Before a streamed change is noted. A table that was empty when it was read lacks nothing. */
export function passAwaited({ loads }: Tables, entry: LedgerEntry, { position }: LoggedChange): void {
  if (!position || !entry.awaitedAt || compareOffsets(position, entry.awaitedAt) < 0 || mayHoldRows(entry)) return;
  entry.awaitedAt = undefined;
  loads.revision++;
}

/** Call it once the rows that were released with a snapshot's last have been written. */
export function markUnread({ loads, stale }: Tables, readAt: Position): void {
  for (const entry of loads.entries()) {
    if (!entry.awaitedAt || compareOffsets(entry.awaitedAt, readAt) !== 0) continue;
    entry.awaitedAt = undefined;
    loads.revision++;
    if (mayHoldRows(entry)) stale.mark(entry.table, "load", UNREAD);
  }
}
