/**
 * Tells a sink where loads begin and end, and keeps stale marks in step. An end removes rows, so it is sent only for
 * a load that is known to be whole. Any other load still writes its rows, and leaves a table that had rows marked.
 */
import type { LoggedChange } from "../log/logged-change.ts";
import type { LoadPart, Shape } from "../model/change.ts";
import type { Position } from "../model/position.ts";
import type { CommitClock } from "../ordering/commit-clock.ts";
import { isDistinctive, keysOf } from "../ordering/keys.ts";
import type { Membership } from "../ordering/loads/assign.ts";
import { isAtRest, noteRead, noteRow, partialReadOf, restartBalance } from "../ordering/loads/contents.ts";
import type { LedgerEntry } from "../ordering/loads/ledger.ts";
import type { Load } from "../ordering/loads/load.ts";
import { CLOCK_SKEW_MS, compareOffsets, mayComeAfter, precedes } from "../ordering/loads/rank.ts";
import { type DdlEvent, DdlType } from "../schema/events.ts";
import type { TableName } from "../schema/table.ts";
import { semanticsOf } from "../sources/producers.ts";
import type { LoadWriter } from "./load-writer.ts";
import { Scans } from "./scans.ts";
import type { StaleMarks } from "./stale-marks.ts";
import type { Tables } from "./tables.ts";
import { markUnread, passAwaited } from "./unread-tables.ts";

export const UNDER_WAY = "A load of it has begun and not finished, so rows that the source has deleted may remain.";
const NOT_WHOLE = "A load of it could not be told to be whole, so rows that the source has deleted may remain.";
const UNTOLD = "It has been loaded again, and the sink's readers are not told which rows are gone.";
const REPEATED = "Part of a load of it came twice, and could not be told from another load.";
const MISPLACED = "The beginning of a load of it and a loaded row arrived out of order.";
const READ_AGAIN =
  "It has no known key, and a load that removes nothing was added to its rows, so some may be there twice.";
const CHANGED_MEANWHILE = "It has no key and changed during its load, so a row may be there twice.";
/** Marks a table that has been loaded again, if its readers cannot know that. Says whether it did. */
export function markUntold(stale: StaleMarks, table: TableName, writer: LoadWriter): boolean {
  const advice = writer.load ? writer.withoutLoadEnds : "";
  if (advice !== undefined) stale.mark(table, "load", `${UNTOLD} ${advice}`.trim());
  return advice !== undefined;
}

export class Loading {
  readonly scans: Scans;
  private readonly tables: Tables;
  private readonly clock: CommitClock;
  private readonly writer: LoadWriter;
  /** The sink may hold rows from before this changefeed's memory. */
  private readonly isReplay: boolean;
  private readonly ending = new Set<LedgerEntry>();
  private readonly endingSnapshots: Position[] = [];
  /** Changes without a position go out as they arrive, also ahead of a load that they follow. */
  private readonly newestMs = new Map<LedgerEntry, number>();

  constructor(tables: Tables, clock: CommitClock, writer: LoadWriter, isReplay: boolean) {
    this.tables = tables;
    this.clock = clock;
    this.writer = writer;
    this.isReplay = isReplay;
    this.scans = new Scans(tables, clock, writer);
  }

  /** For each row or marker of a snapshot, before it is written. */
  part(change: LoggedChange, { rank, load, obsolete, isRepeat }: Membership, isDuplicate: boolean): void {
    const { loads, stale } = this.tables;
    const entry = loads.ofShape(change.shape);
    const role = change.load?.role;
    if (obsolete || (load && load !== entry.load)) this.markMisplaced(entry, change, obsolete === true);
    if (obsolete) return;
    if (load) {
      if (entry.load !== load) this.replace(entry, load);
      // A beginning alone proves nothing: DMS sends one whenever its task starts.
      if (!load.told && (change.isRow || role !== "begin")) this.begin(entry, load, change);
      if (role === "end" || role === "end-of-all") this.ending.add(entry);
      const isUncertain = isRepeat
        ? !load.readAt || load.told?.closed === true
        : !isDistinctive(this.tables.catalog, change);
      if (change.isRow && !isDuplicate && load.repeated && isUncertain) stale.mark(entry.table, "gap", REPEATED);
    }
    if (!change.isRow) return;
    const isLoose = !load && !isDuplicate && !change.isRedriven;
    if (load && !isDuplicate && noteRow(entry, change, this.tables.catalog)) loads.revision++;
    if (!load?.readAt && !isDuplicate && noteRead(entry, change, rank, this.tables.catalog)) loads.revision++;
    if (isLoose) this.addPartly(entry, change);
    if (entry.loaded && !entry.awaitedAt && (entry.mayBeMidLoad || !isLoose)) return;
    entry.loaded = true;
    entry.awaitedAt = undefined;
    if (isLoose) entry.mayBeMidLoad = true;
    loads.revision++;
  }

  /** A snapshot's last row ends every table's load, even if it is filtered out itself. */
  lastOfSnapshot({ readAt }: LoadPart): void {
    if (!readAt) return;
    for (const entry of this.readAt(readAt)) this.ending.add(entry);
    this.endingSnapshots.push(readAt);
  }

  /** Ends the loads whose end has been seen. Call it once the rows that were released with it have been written. */
  endLoads(): void {
    for (const entry of this.ending) this.end(entry);
    this.ending.clear();
    for (const readAt of this.endingSnapshots.splice(0)) markUnread(this.tables, readAt);
  }

  /** A change below the position of its table's load is in the load's rows already. */
  covers(change: LoggedChange, table?: TableName): boolean {
    const { load } = table ? this.tables.loads.of(table) : this.tables.loads.ofShape(change.shape);
    if (!load?.readAt || !load.told || load.doubtful || !change.hasPosition) return false;
    // Another server's positions say nothing, and a change that was made after the read cannot be in it.
    if (change.serverId !== load.serverId || change.commitMs > load.lastMs + CLOCK_SKEW_MS) return false;
    return precedes(change, load);
  }

  /** For each streamed change, before it is given a commit-ts. */
  streamed(change: LoggedChange, isLate: boolean): void {
    const { loads, stale, catalog } = this.tables;
    const entry = loads.ofShape(change.shape);
    if (entry.awaitedAt) passAwaited(this.tables, entry, change);
    if (noteRow(entry, change, catalog, isLate)) loads.revision++;
    if (!entry.firstChange) {
      const { position, commitMs, firstArrivalMs } = change;
      entry.firstChange = { position, commitMs, firstArrivalMs };
      loads.revision++;
    }
    if (!change.hasPosition) this.newestMs.set(entry, Math.max(change.commitMs, this.newestMs.get(entry) ?? 0));
    if (change.commitMs > 0 && mayComeAfter(partialReadOf(entry), change) && this.isKeyless(change))
      stale.mark(entry.table, "gap", CHANGED_MEANWHILE);

    const { load } = entry;
    if (!load || load.readAt) return;
    if (load.told && change.commitMs <= load.lastMs && change.arrivalMs >= load.arrivalMs && this.isKeyless(change)) {
      if (change.commitMs > 0) stale.mark(entry.table, "gap", CHANGED_MEANWHILE);
    }
    if (load.told?.closed || !semanticsOf(change.shape).changesEndLoads) return;
    // One from before the load is merely out of turn.
    if (change.commitMs > 0 && change.commitMs < load.startMs) return;
    if (load.told) this.end(entry);
    else this.replace(entry, undefined);
  }

  /** Whether `streamed` could tell the sink anything for a change of this shape. */
  mayEndLoad(shape: Shape): boolean {
    const { load } = this.tables.loads.ofShape(shape);
    return !!load && !load.readAt && !load.told?.closed && !!semanticsOf(shape).changesEndLoads;
  }

  /** Neither `covers` nor `streamed` has anything to say of a change of this shape that has a position. */
  isAtRest(shape: Shape): boolean {
    const entry = this.tables.loads.ofShape(shape);
    return !entry.load && entry.firstChange !== undefined && isAtRest(entry);
  }

  /** For each DDL, before it is given a commit-ts. */
  beforeDdl({ type, subject, renamedFrom }: Omit<DdlEvent, "commitTs">): void {
    const { loads } = this.tables;
    const isWipe = type === DdlType.truncateTable || type === DdlType.dropTable;
    if (!renamedFrom && !isWipe && type !== DdlType.dropDatabase) {
      this.scans.beforeAlter({ type, subject });
      return;
    }
    this.endLoads();
    const emptied =
      type === DdlType.dropDatabase
        ? loads.entries().filter(({ table }) => table.database === subject.database)
        : [loads.of(renamedFrom ?? subject)];
    for (const entry of emptied) {
      this.scans.interrupt(entry);
      const { firstChange, loaded, inherited, filled, partlyReadMs, balance, mayLackKeys, load } = entry;
      const moved = { firstChange, loaded, inherited, filled, partlyReadMs, balance, mayLackKeys, load: undefined };
      Object.assign(entry, { filled: false, partlyReadMs: undefined, balance: undefined });
      if (entry.lastRead) entry.lastRead.isGone = true;
      if (type !== DdlType.truncateTable) entry.mayLackKeys = undefined;
      if (renamedFrom) Object.assign(loads.of(subject), moved);
      // The load is kept, so that its resends are known. But it will not end, and holds no change any more.
      if (load?.told) load.told.closed = true;
      if (load) load.doubtful = true;
    }
    loads.revision++;
  }

  /** Where a beginning may have no load after it, nothing need mend what went wrong as it and a row passed each other. */
  private markMisplaced({ table, load }: LedgerEntry, change: LoggedChange, isObsolete: boolean): void {
    if (!load || !semanticsOf(change.shape).changesEndLoads) return;
    const { role, readMs } = change.load as LoadPart;
    const isDropped = isObsolete && change.isRow && !load.told;
    const followsOwnRows = !isObsolete && role === "begin" && load.told && readMs > 0 && readMs < load.lastMs;
    if (isDropped || followsOwnRows) this.tables.stale.mark(table, "gap", MISPLACED);
  }

  /** Only a key lets such a row take the place of an older copy. A pause is taken to part two reads. */
  private addPartly(entry: LedgerEntry, change: LoggedChange): void {
    const { role, readMs } = change.load as LoadPart;
    const { filled = entry.inherited, partlyReadMs = readMs } = entry;
    const isNextRead = readMs > partlyReadMs + (role === "begin" ? 0 : CLOCK_SKEW_MS);
    const isKeyless = this.isKeyless(change);
    if (isKeyless && (filled || isNextRead)) this.tables.stale.mark(entry.table, "gap", READ_AGAIN);
    entry.partlyReadMs = Math.max(partlyReadMs, readMs);
    entry.balance = undefined;
    this.tables.loads.revision++;
  }

  private replace(entry: LedgerEntry, load: Load | undefined): void {
    if (this.ending.delete(entry)) this.end(entry);
    entry.load = load;
    this.tables.loads.revision++;
  }

  private begin(entry: LedgerEntry, load: Load, change: LoggedChange): void {
    const { table, firstChange, loaded, inherited } = entry;
    const hadRows = loaded === true || (firstChange !== undefined && precedes(firstChange, load));
    // Unless its beginning is marked, or the table was being followed, this may be only the tail of a load.
    const isOnlyRow = load.readAt !== undefined && change.load?.role !== "within" && !inherited;
    const hasUnknownHead = entry.mayBeMidLoad === true || (!hadRows && !isOnlyRow);
    load.doubtful ||= load.beginMs === undefined && hasUnknownHead;
    entry.mayBeMidLoad = undefined;
    load.doubtful ||= load.startMs > 0 && (this.newestMs.get(entry) ?? 0) > load.startMs;

    const first = !loaded && !firstChange && !inherited && !this.isReplay;
    this.scans.interrupt(entry);
    if (!load.doubtful) restartBalance(entry);
    // Without a row to move the clock, the load would empty its table as of the change before, however long ago that was.
    const beginTs = change.isRow ? this.clock.before(change) : this.clock.assign(change);
    load.told = { beginTs: String(beginTs), first };
    this.writer.load?.({
      phase: "begin",
      table,
      commitTs: beginTs,
      beginTs,
      first,
      ...(load.doubtful && { endless: true }),
    });
    // A record that could not be read may have been its beginning.
    this.tables.stale.loadBegan(table, load.arrivalMs - (load.beginMs === undefined ? CLOCK_SKEW_MS : 0));
    if (hadRows || inherited) this.tables.stale.mark(table, "load", load.doubtful ? NOT_WHOLE : UNDER_WAY);
  }

  private end({ table, load }: LedgerEntry): void {
    if (!load?.told || load.told.closed) return;
    const { beginTs, first } = load.told;
    load.ended = true;
    load.told.closed = true;
    this.tables.loads.revision++;
    if (load.doubtful) return;
    this.writer.load?.({ phase: "end", table, commitTs: this.clock.next(), beginTs: BigInt(beginTs), first });
    const { stale } = this.tables;
    stale.unmark(table, "load");
    if (first || !markUntold(stale, table, this.writer)) stale.loadFinished(table);
  }

  private readAt(position: Position): LedgerEntry[] {
    return this.tables.loads
      .entries()
      .filter(({ load }) => load?.readAt && compareOffsets(load.readAt, position) === 0);
  }

  private isKeyless({ shape }: LoggedChange): boolean {
    return keysOf(this.tables.catalog, shape).state !== "known";
  }
}
