/** What the changefeeds lack. Capture keeps no list of that: it reads what each has committed. */
import { damaged } from "../base/errors.ts";
import type { DatabaseConfig } from "../config/config.ts";
import { loadTables } from "../delivery/catalogs.ts";
import { lastProgress } from "../delivery/lag.ts";
import { followRequests } from "../delivery/marking.ts";
import { loadState } from "../delivery/state.ts";
import { ChangeLog, type Storage } from "../log/log.ts";
import type { StaleCause } from "../model/stale.ts";
import type { Rules } from "../rules/rules.ts";
import { type TableName, tableId } from "../schema/table.ts";
import { isHelperTable } from "../transform/ddl/shadow-tables.ts";
import { Tables } from "../transform/tables.ts";
import type { Agenda } from "./state/agenda.ts";
import { CAPTURE_SHARD } from "./state/checkpoint.ts";
import { askedBy, type ReloadRequest } from "./state/requests.ts";

/** Another load would meet the same row again, the same columns, or the same readers that cannot be told of its end. */
const INCURABLE: readonly StaleCause[] = ["quarantine", "definition", "load", "unread"];

export interface CapturedFeed {
  readonly id: string;
  readonly rules: Pick<Rules, "includes">;
}

/** A changefeed as of its last round. */
export interface FeedView extends CapturedFeed {
  readonly round: string | undefined;
  readonly tablesKey: string | undefined;
  readonly tables: Tables;
  /** The last segment that it has dealt with. */
  readonly passed: number;
}

/** `undefined` for one whose last round cannot be read: it says so itself. */
export async function viewFeed(
  storage: Storage,
  feed: CapturedFeed,
  known: FeedView | undefined,
): Promise<FeedView | undefined> {
  const state = (await loadState(storage, feed.id))?.body;
  const round = state?.round;
  let view = known && known.round === round ? known : undefined;
  if (!view) {
    const progress = await lastProgress(storage, state);
    if (round !== undefined && !progress) return undefined;
    const tablesKey = progress?.tablesKey;
    const tables =
      known && known.tablesKey === tablesKey
        ? known.tables
        : tablesKey
          ? await loadTables(storage, tablesKey)
          : Tables.empty();
    const passed = progress?.cursors
      ? (progress.cursors[CAPTURE_SHARD]?.tail.segment ?? 1) - 1
      : await sweptThrough(storage);
    view = { ...feed, round, tablesKey, tables, passed };
  }
  if (state) followRequests(state, view.tables);
  return view;
}

/** A new changefeed starts after this segment, and on a quiet server makes no round that would say so. */
async function sweptThrough(storage: Storage): Promise<number> {
  return (await new ChangeLog(storage).shards()).find(({ id }) => id === CAPTURE_SHARD)?.sweptThrough ?? 0;
}

export function requireNotAhead(views: readonly FeedView[], segment: number): void {
  if (views.some(({ passed }) => passed >= segment))
    throw damaged(`The item of segment ${segment} of ${CAPTURE_SHARD}`);
}

export interface Need {
  readonly table: TableName;
  /** Who gets a load. If nobody does, the table is only described. */
  readonly audience: readonly string[];
  readonly isAsked: boolean;
}

export interface Outlook {
  readonly views: readonly FeedView[];
  readonly requests: readonly ReloadRequest[];
  readonly agenda: Agenda;
  readonly config: Pick<DatabaseConfig, "autoReload">;
  /** A table that was loaded again by itself after this must wait. */
  readonly restedMs: number;
}

export function needsOf(tables: readonly TableName[], { views, requests, agenda, config, restedMs }: Outlook): Need[] {
  const askers = requests.map(askedBy);
  const curable = views.map(
    ({ tables }) =>
      new Set(
        tables.stale
          .list()
          .flatMap(({ table, cause }) => (INCURABLE.includes(cause) ? [] : tableId(table.database, table.name))),
      ),
  );
  const isNew = views.map(({ tables }) => tables.following.toJSON() === undefined);

  return tables.flatMap((table) => {
    const note = agenda.notes.get(table);
    const mayAct = !agenda.loads.get(table) && (note?.reloadedMs ?? 0) <= restedMs;
    const audience: string[] = [];
    let [isAsked, lacksDefinition] = [false, false];
    for (const [at, { id, rules, tables, passed }] of views.entries()) {
      if (!rules.includes(table) || isHelperTable(tables.catalog, table)) continue;
      const asks = askers.some((asker) => asker(table, id, tables));
      const state = tables.following.get(table);
      const isCurrent = mayAct && passed >= (note?.segment ?? 0);
      const isUnfollowed = isCurrent && (!state || state.lapsed === true);
      const isStale = isCurrent && (state?.load !== undefined || curable[at]?.has(tableId(table.database, table.name)));
      const wasBroken = isCurrent && state?.load !== undefined;
      if (asks || wasBroken || ((isUnfollowed || isStale) && (config.autoReload || isNew[at]))) audience.push(id);
      isAsked ||= asks;
      lacksDefinition ||= isUnfollowed;
    }
    return audience.length > 0 || lacksDefinition ? { table, audience, isAsked } : [];
  });
}

/** Tables that a sink still has from before it lapsed, and the server does not. */
export function goneTables(exists: (table: TableName) => boolean, { views, agenda }: Outlook): TableName[] {
  const lapsed = views.flatMap(({ tables, rules, passed }) =>
    tables.following
      .values()
      .filter((table) => table.lapsed && rules.includes(table) && passed >= (agenda.notes.get(table)?.segment ?? 0)),
  );
  return [
    ...new Map(
      lapsed.filter((table) => !exists(table)).map((table) => [tableId(table.database, table.name), table]),
    ).values(),
  ];
}
