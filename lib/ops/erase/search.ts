/** Finds what one changefeed holds of the rows that a request is about. It changes nothing. */

import { loadTables } from "../../delivery/catalogs.ts";
import { lastProgress } from "../../delivery/lag.ts";
import { type ChangefeedState, loadStates } from "../../delivery/state.ts";
import { ChangeLog } from "../../log/log.ts";
import type { Value } from "../../model/row.ts";
import type { Node } from "../../rules/expression/parse.ts";
import { withShape } from "../../schema/learn.ts";
import { isSameName, type Table, type TableName } from "../../schema/table.ts";
import { lastTables } from "./catalogs.ts";
import type { Pace } from "./holder.ts";
import { type LakeAccess, unreachable } from "./lake-access.ts";
import { openLake } from "./lakes.ts";
import { type Findings, rowsToErase } from "./lives.ts";
import { logHolder } from "./log-holder.ts";
import type { Outcome } from "./requests.ts";
import { type Cut, cutAt, isQuarantined, Segments } from "./segments.ts";
import type { Site } from "./site.ts";
import { Subject } from "./subject.ts";
import { columnChangesOf, followSurvey, keyNamesOf, namesOf, newSurvey, type Survey } from "./survey.ts";
import { followTrace, LOG, type Remembered, type Sighting, type Trace } from "./trace.ts";

const TAKEN_OVER =
  "The sink's table has passed to another source, and was not searched for this one. Erase from it under that source too.";

export interface Quest {
  readonly table: TableName;
  readonly condition: readonly Node[];
  readonly salt: string;
}

/** Plain JSON data, from which any invocation can go on. */
export interface Search {
  readonly cut: Cut;
  readonly flushedTs: string;
  /** Where the table's rows are known from. It stays the same from here on, so that digests do. */
  definition?: Table | undefined;
  /** The tables that the sink has, also from before a replay. */
  readonly live: readonly TableName[];
  /** The sink's table of that name holds another source's rows, and none of this one's. */
  readonly isOthers?: boolean;
  readonly earlier: readonly Remembered[];
  readonly survey: Survey;
  readonly trace: Trace;
}

export async function beginSearch(
  { storage, rules }: Site,
  state: ChangefeedState,
  table: TableName,
  { earlier = [], definition }: Partial<Pick<Search, "earlier" | "definition">> = {},
): Promise<Search> {
  const progress = await lastProgress(storage, state);
  const tables = await lastTables(state, progress?.tablesKey, (key) => loadTables(storage, key));
  const target = rules.targetOf(table);
  const inSink = tables.inSink();
  return {
    cut: await cutAt(storage, progress?.cursors ?? {}, await loadStates(storage)),
    flushedTs: state.flushedTs,
    definition:
      definition ?? tables.catalog.get(table.database, table.name) ?? inSink.find((other) => isSameName(other, table)),
    live: inSink.map(({ database, name }) => ({ database, name })),
    isOthers: target.shard === undefined && tables.targets.isOthers(target),
    earlier,
    survey: newSurvey(),
    trace: { suspects: [...new Set(earlier.map(({ key }) => key))], passes: {}, seen: [] },
  };
}

/** The places that a search reads. Gives `undefined` if it gave way before it knew them. */
export async function openPlaces(site: Site, quest: Quest, search: Search, pace: Pace) {
  const { storage, changefeed, source, rules } = site;
  const { table, condition, salt } = quest;
  const { survey } = search;
  const segments = new Segments(storage, changefeed, search.cut);
  if (!(await followSurvey(survey, segments, quest, pace))) return undefined;

  search.definition ??= survey.shapes.reduce<Table | undefined>(withShape, undefined);
  const lake = await lakeOf(site, table, search);
  search.definition ??= lake.definition;
  const definition = search.definition ?? { ...table, columns: [], primaryKey: [], indexes: [], origin: "rows" };
  const selection = search.definition && rules.includes(table) ? rules.select(definition) : undefined;
  const { renames: logged, dropped } = columnChangesOf(survey, table);
  const renames = [...logged, ...lake.renames];
  const shardOf = (name: TableName) => rules.targetOf(name).shard ?? [];
  const otherShards = new Set(search.live.filter((other) => !isSameName(other, table)).flatMap(shardOf));
  // A former name may be another shard's by now.
  const shards = namesOf(survey, table)
    .flatMap(shardOf)
    .filter((shard) => !otherShards.has(shard));
  const keys = [...survey.shapes.map(keyNamesOf), ...(lake.keys ?? [])].filter((key) => key !== undefined);
  const subject = new Subject({
    table: definition,
    condition,
    renames,
    dropped,
    keys,
    selection,
    shards,
    otherShards,
    salt,
  });
  const isLive = (name: TableName) => search.live.some((other) => isSameName(name, other));
  const log = logHolder({ segments, survey, table, subject, source, isLive });
  return { subject, log, lake, inLake: lake.holders(subject) };
}

/** This source's keys would there be taken for the other's rows. */
async function lakeOf(site: Site, table: TableName, { isOthers, definition, flushedTs }: Search): Promise<LakeAccess> {
  const { rules, settings } = site;
  if (!isOthers) return openLake(settings.sink, rules.targetOf(table), BigInt(flushedTs), site);
  return definition && rules.includes(table) ? { ...unreachable(TAKEN_OVER), keepsRows: true } : unreachable();
}

export type Places = NonNullable<Awaited<ReturnType<typeof openPlaces>>>;

/** Gives `undefined` if it gave way. */
export async function findRows(
  { subject, log, inLake }: Places,
  { trace, earlier }: Search,
  pace: Pace,
  onSighting?: (sighting: Sighting, values: readonly Value[]) => void,
): Promise<Findings | undefined> {
  if (!(await followTrace(trace, subject, [log, ...inLake], pace, onSighting))) return undefined;
  const found = Object.entries(trace.passes).map(([holder, { sightings }]) => [holder, sightings]);
  return rowsToErase(Object.fromEntries(found), earlier, subject.keyCells.length > 0);
}

export async function outcomeOf(
  site: Site,
  places: Places,
  { survey }: Search,
  { rows, doubtful }: Findings,
): Promise<Outcome> {
  const changes: Record<string, number> = {};
  const count = (place: string, more: number) => (changes[place] = (changes[place] ?? 0) + more);
  for (const [holder, sightings] of rows.flatMap((row) => Object.entries(row.sightings))) {
    const distinct = new Map(sightings.map(({ file, id }) => [`${file} ${id}`, file]));
    for (const file of distinct.values())
      count(holder === LOG && isQuarantined(file) ? "quarantine" : (holder.split(" ")[0] as string), 1);
  }
  for (const [file, ids] of survey.doomed) count(isQuarantined(file) ? "quarantine" : LOG, ids.length);
  const live = rows.filter(({ isLive }) => isLive).length;
  return { rows: rows.length, live, changes, ...(await caveatsOf(site, places, survey, doubtful.length)) };
}

async function caveatsOf(
  { storage }: Site,
  { subject, lake, inLake }: Places,
  { unreadable }: Survey,
  doubtful: number,
): Promise<Pick<Outcome, "caveats" | "isIncomplete">> {
  const isSwept = async () => (await new ChangeLog(storage).shards()).some(({ sweptThrough }) => sweptThrough > 0);
  const isBlind = inLake.length > 0 && !subject.isDecidedBySink && (await isSwept());
  const left = Math.max(unreadable.log, unreadable.quarantine);
  const caveats = [
    lake.caveat,
    isBlind &&
      "The sink hides or masks a column of the condition, so rows that the log no longer has were not found by it. Erase those by their key.",
    doubtful > 0 &&
      `Current rows that do not match stay, although each may be a later version of one that does: ${doubtful}. If so, erase it by its key.`,
    left > 0 &&
      `Unreadable records cannot be tested. ${left} that do not spell out the condition's values stay in the log or in quarantine.`,
  ].filter((caveat) => typeof caveat === "string");
  return { caveats, ...((lake.keepsRows || isBlind || doubtful > 0) && { isIncomplete: true }) };
}
