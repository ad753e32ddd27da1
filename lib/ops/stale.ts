/** A changefeed's stale marks, of all its sources, as an operator sees and clears them. */
import { Stop } from "../base/errors.ts";
import { loadAllTables, sourcesKnownTo } from "../delivery/catalogs.ts";
import { manifestAt } from "../delivery/lag.ts";
import { followRequests, marksIn } from "../delivery/marking.ts";
import { type ChangefeedState, loadState, repeatsNothing, updateState } from "../delivery/state.ts";
import type { Storage } from "../log/log.ts";
import { DEFAULT_SOURCE_NAME, withSource } from "../model/channel.ts";
import { tsoMs } from "../model/position.ts";
import { cureFor, type StaleCause, type StaleMark } from "../model/stale.ts";
import { tableMatcher } from "../rules/matcher.ts";
import { idOf } from "../schema/table.ts";
import type { Tables } from "../transform/tables.ts";
import { patternsFor } from "./patterns.ts";

/** Whenever these were made, a replay may not find them again. */
const BEYOND_REPLAY: readonly StaleCause[] = ["unread", "shared"];

export interface StaleTable {
  /** As `db.table`, or `source:db.table`. */
  readonly table: string;
  /** Left out for the default source. */
  readonly source?: string;
  readonly reason: string;
  readonly cure: string;
  readonly causes: readonly StaleCause[];
  readonly since: string;
}

/** One entry for each table. What has been accepted is left out, although it is the next round that removes it. */
export async function staleTablesOf(storage: Storage, state: ChangefeedState): Promise<StaleTable[]> {
  const byTable = new Map<string, StaleTable>();
  for (const mark of await marksOf(storage, state)) {
    const id = `${mark.source} ${idOf(mark.table)}`;
    const first = byTable.get(id);
    byTable.set(id, {
      table: nameOf(mark),
      ...(mark.source && { source: mark.source }),
      reason: first ? `${first.reason} ${mark.reason}` : mark.reason,
      cure: first && keepsCure(first, mark) ? first.cure : cureFor(mark),
      causes: [...(first?.causes ?? []), mark.cause],
      since: first?.since ?? new Date(mark.sinceMs).toISOString(),
    });
  }
  return [...byTable.values()].sort((a, b) => a.table.localeCompare(b.table));
}

/** A redrive mends no other cause, and a load alone does not mend a definition. */
function keepsCure({ causes }: StaleTable, { cause }: StaleMark): boolean {
  return cause === "quarantine" || (causes.includes("definition") && cause !== "shared" && cause !== "unread");
}

/** Returns the tables whose marks it clears. Notify the flush stream afterwards, so that the sink is told. */
export async function accept(storage: Storage, id: string, given: readonly string[], only?: string): Promise<string[]> {
  tableMatcher(patternsFor(undefined, given), true);
  const state = (await loadState(storage, id))?.body;
  const requests = (state ? await markedTables(storage, state) : []).flatMap((tables) => {
    const source = tables.targets.from;
    const patterns = source === (only ?? source) ? patternsFor(source, given) : [];
    const isMeant = tables.targets.byEitherName(tableMatcher(patterns, true));
    const marks = marksIn(tables).filter(({ table }) => isMeant(table));
    return marks.length > 0 ? { source, patterns, marks } : [];
  });
  if (requests.length === 0) return [];
  const accepted = requests.map(({ source, patterns }) => ({ source, patterns }));
  await updateState(storage, id, (latest) => ({ ...latest, accepted: [...(latest.accepted ?? []), ...accepted] }));
  return [...new Set(requests.flatMap(({ marks }) => marks.map(nameOf)))].sort();
}

/** What a changefeed keeps when it starts afresh from a time. That is also the cure for a damaged catalog. */
export async function keptForReplay(
  storage: Storage,
  id: string,
  fromTs: bigint,
): Promise<Pick<ChangefeedState, "keptMarks" | "former">> {
  try {
    const state = (await loadState(storage, id))?.body;
    if (!state) return {};
    const former = state.former ?? (await leftBehind(storage, state));
    const marks = (await marksOf(storage, state))
      // A source that comes back can no longer go on where it was.
      .map(({ reason, cause, ...kept }) => ({ ...kept, cause: cause === "unread" ? "gap" : cause }));
    // A replay that the sink refused has taken only some of them.
    const all = [...marks, ...(former?.laterMarks ?? [])];
    const keepsAll = repeatsNothing({ former, startTs: String(fromTs) });
    const isKept = ({ cause, sinceMs }: (typeof all)[number]) =>
      keepsAll || sinceMs <= tsoMs(fromTs) || BEYOND_REPLAY.includes(cause);
    const [keptMarks, laterMarks] = [all.filter(isKept), all.filter((mark) => !isKept(mark))];
    return { keptMarks: keptMarks.length > 0 ? keptMarks : undefined, former: former && { ...former, laterMarks } };
  } catch (error) {
    if (error instanceof Stop) return {};
    throw error;
  }
}

async function leftBehind(storage: Storage, state: ChangefeedState): Promise<ChangefeedState["former"]> {
  const tablesKey = (await manifestAt(storage, state.round))?.progress.tablesKey;
  if (tablesKey === undefined || state.flushed === 0) return undefined;
  // An earlier replay may have delivered nothing yet.
  const [flushedTs, skippedTs] = [BigInt(state.flushedTs), BigInt(state.startTs ?? 1) - 1n];
  return {
    incarnation: state.incarnation,
    tablesKey,
    reachedTs: String(flushedTs > skippedTs ? flushedTs : skippedTs),
  };
}

function nameOf({ source = DEFAULT_SOURCE_NAME, table }: StaleMark): string {
  return withSource(source, `${table.database}.${table.name}`);
}

async function marksOf(storage: Storage, state: ChangefeedState): Promise<StaleMark[]> {
  return (await markedTables(storage, state)).flatMap(marksIn).sort((a, b) => a.sinceMs - b.sinceMs);
}

async function markedTables(storage: Storage, state: ChangefeedState): Promise<Tables[]> {
  if (!state.staleTables && !state.keptMarks && !state.lacking) return [];
  const key = (await manifestAt(storage, state.round))?.progress.tablesKey;
  const all = [...(await loadAllTables(storage, key, sourcesKnownTo(state))).values()];
  for (const tables of all) followRequests(state, tables);
  return all;
}
