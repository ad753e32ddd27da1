import type { LoggedChange } from "../log/logged-change.ts";
import type { DdlChange } from "../model/change.ts";
import { Position } from "../model/position.ts";
import type { Epoch } from "../ordering/epoch.ts";
import type { Verdict } from "../ordering/late/verdict.ts";
import { trusted } from "../ordering/loads/assign.ts";
import { compareOffsets, rankOf } from "../ordering/loads/rank.ts";
import { DdlType, type TableDdl } from "../schema/events.ts";
import type { TableName } from "../schema/table.ts";
import { followCreation, markCrossed } from "./crossed.ts";
import { applyDdl } from "./ddl/apply.ts";
import type { DdlContext, Staleness } from "./ddl/context.ts";
import { dropOf } from "./ddl/events.ts";
import { isHarmless } from "./ddl/harmless.ts";
import { mayBeForeseen, overtakenByLoads } from "./overtaken.ts";
import type { PipelineParts } from "./pipeline-parts.ts";
import type { Tables } from "./tables.ts";
import { awaitRows } from "./unread-tables.ts";
import { wipedReads } from "./wiped-reads.ts";

const SWAPPED_IN = "Its place was taken by a table of which the stream has shown nothing.";
/** More than a binlog adds to the text of a statement, and less than that together with the smallest transaction. */
const OVERHEAD_BYTES = 380;

export async function deliverStatement(parts: PipelineParts, change: LoggedChange, verdict: Verdict | undefined) {
  const { tables, rules, clock, output, loading, log } = parts;
  const inOrder = !verdict && !clock.precedesStart(change);
  const hasMovedOn = (table: TableName) => isOutrun(change, parts.epoch) && tables.isPublished(table);
  const ddl = { ...change.ddl(), inOrder, hasMovedOn };
  if (!clock.precedesStart(change)) parts.router?.catchUp();
  const effects = await applyDdl(ddl, {
    catalog: tables.catalog,
    rules,
    log,
    runsDdl: parts.sink.runsDdl,
    place: placeOf(ddl),
    leftOut: tables.leftOut,
  });
  if (clock.precedesStart(change)) return;
  if (change.load) await awaitRows(tables, change);
  for (const effect of effects) {
    if ("cause" in effect) {
      if (holds(tables, effect)) tables.stale.mark(effect.table, effect.cause, effect.reason);
      continue;
    }
    if (effect.type === DdlType.truncateTable && loading.covers(change, effect.subject)) continue;
    const mayBePassed = isHarmless(effect);
    if (mayBePassed && change.position) tables.loads.noteHarmless(effect.subject, change.position);
    const isInert = mayBePassed && !(parts.sink.runsDdl && (await mayBeForeseen(change, effect)));
    const overtaken = isInert ? [] : await overtakenByLoads(tables, change, effect);
    const wiped = await wipedReads(tables, change, effect);
    const isSwappedIn = takesOverUnseen(tables, effect);
    loading.beforeDdl(effect);
    // The sink was not told when an earlier table of that name went, since the filter leaves the name out.
    const isInTheWay = effect.leavesFilter && tables.isPublished(effect.subject);
    for (const step of isInTheWay ? [dropOf(effect.subject), effect] : [effect]) {
      const event = { ...step, commitTs: clock.assign(change) };
      tables.follow(event, change.arrivalMs);
      await output.ddl(event);
    }
    if (isSwappedIn) tables.stale.mark(effect.subject, "ddl", SWAPPED_IN);
    markCrossed(tables, [...overtaken, ...wiped]);
    if (definesAnew(effect)) {
      // A replica keeps the table that it has.
      const isCurrent = inOrder && !parts.sink.runsDdl && !isOutrun(change, parts.epoch);
      await followCreation(tables, change, effect.subject, isCurrent);
    }
  }
  markCrossed(tables, verdict?.tablesInDoubt ?? []);
  await parts.replay.statement(change, effects);
}

/** Not IF NOT EXISTS, where the table does. */
function definesAnew({ type, before, after }: TableDdl): boolean {
  return type === DdlType.createTable && !before && after?.origin === "ddl";
}

/** For a part of a snapshot: earlier rounds have delivered changes from after its read. */
function isOutrun(change: LoggedChange, epoch: Epoch): boolean {
  const readAt = change.load && trusted(rankOf(change), epoch).readAt;
  return readAt !== undefined && epoch.released !== undefined && compareOffsets(epoch.released, readAt) > 0;
}

/** `hasAllDdl` is learnt from a table's rows, so a table that has it is not filtered. */
function holds({ loads }: Tables, { table, ifFiltered }: Staleness): boolean {
  return !ifFiltered || (loads.of(table).hasAllDdl === true && !loads.of(ifFiltered).hasAllDdl);
}

function placeOf({ position, tso, sql }: DdlChange): DdlContext["place"] {
  if (!position || tso) return undefined;
  const end = position.low + Buffer.byteLength(sql) + OVERHEAD_BYTES;
  return { position, noRowBelow: new Position(position.high, end, 0) };
}

/** As where the producer sends only the table that is replaced. */
function takesOverUnseen({ loads }: Tables, { renamedFrom, subject, before }: TableDdl): boolean {
  if (!renamedFrom || before) return false;
  const hadRows = (table: TableName) => loads.of(table).loaded || loads.of(table).firstChange !== undefined;
  return hadRows(subject) && !hadRows(renamedFrom);
}
