/** Reads from the binlog what has happened to the tables under suspicion, since the time that the sink had reached. */
import { Refusal } from "../../base/errors.ts";
import { type Row, RowBuilder, unpackRow } from "../../model/row.ts";
import type { Rules } from "../../rules/rules.ts";
import { type TableName, tableId } from "../../schema/table.ts";
import type { BinlogEvent, RowsEvent, TableMap } from "../../sources/mysql/binlog/events.ts";
import { type RowsReader, rowsReader, SchemaMismatch } from "../../sources/mysql/binlog/rows.ts";
import type { Place } from "../../sources/mysql/server.ts";
import { sourceColumns } from "../../sources/mysql/shape.ts";
import { type Binlog, rankOf } from "./binlog.ts";
import type { Projection } from "./projection.ts";
import type { Stage } from "./stage.ts";
import { changedBy } from "./statement-reach.ts";

const STAGED_CHARACTERS = 8 << 20;
const NEVER_MS = Number.MAX_SAFE_INTEGER;

/** What has happened to one table. A sink that has reached one of these times has that change. 0 stands for none. */
export interface Trail {
  /** The second of its last change before the goal. */
  goalSecondMs: number;
  /** The last statement that may have changed it, such as an ALTER or a TRUNCATE. */
  statement?: { readonly ms: number; readonly secondMs: number; readonly isAfterGoal: boolean };
  /** Its last change whose rows cannot be read. */
  opaqueMs: number;
  /** The last update or delete in one of its `parents`. */
  cascadeMs: number;
  isWrittenAfterGoal: boolean;
}

export interface Watch {
  readonly name: TableName;
  /** The ids of the tables whose changes can cascade into it. */
  readonly parents: ReadonlySet<string>;
  readonly trail: Trail;
  /** The sink had it at the first look, and no statement since may have removed it. */
  readonly exists: boolean;
  /** Left out where its rows are not being compared. */
  readonly rows?: { readonly projection: Projection; readonly stage: Stage } | undefined;
}

export class History {
  private readonly binlog: Binlog;
  private readonly rules: Rules;
  private readonly goal: bigint;
  private readonly sinceMs: number;
  private readonly builder = new RowBuilder();
  private readonly readers = new WeakMap<TableMap, RowsReader>();
  private position: Place;
  /** Like a commit-ts, it only rises. */
  private latestMs = 0;
  /** Without commit times, it may be anywhere in its second. */
  private slackMs = 1000;
  private isXa = false;
  private changes = 0;

  constructor(binlog: Binlog, rules: Rules, start: Place, goal: bigint, sinceMs: number) {
    this.binlog = binlog;
    this.rules = rules;
    this.position = start;
    this.goal = goal;
    this.sinceMs = sinceMs;
  }

  /** Up to the binlog's present end. */
  async catchUp(watches: readonly Watch[]): Promise<void> {
    const end = rankOf(await this.binlog.end());
    if (end <= rankOf(this.position)) return;
    const byId = new Map(watches.map((watch) => [tableId(watch.name.database, watch.name.name), watch]));
    const children = watches.filter(({ parents }) => parents.size > 0);
    const stages = watches.flatMap(({ rows }) => rows?.stage ?? []);
    const flush = async () => {
      for (const stage of stages) await stage.flush();
    };

    reading: for await (const events of this.binlog.events(this.position)) {
      for (const event of events) {
        // The end lies between two transactions, and a dump can go on only from such a place.
        if (event.type === "gtid" && rankOf({ file: event.file, offset: event.start }) >= end) break reading;
        if (event.end > event.start || event.type === "rotate") this.advance(event);
        this.tick(event);
        if (event.type === "rows") this.noteRows(event, byId, children);
        else if (event.type === "statement-load" || (event.type === "query" && this.timeOf(event)))
          for (const watch of await changedBy(event, watches, this.binlog.server, this.rules))
            this.noteStatement(event, watch);
      }
      if (stages.reduce((sum, { characters }) => sum + characters, 0) > STAGED_CHARACTERS) await flush();
    }
    if (rankOf(this.position) < end) throw new Error("The source broke off sending its binlog. Run it again.");
    await flush();
  }

  private advance({ file, end: offset }: BinlogEvent): void {
    if (file !== this.position.file || offset > this.position.offset) this.position = { file, offset };
  }

  private tick(event: BinlogEvent): void {
    if (event.type === "gtid") {
      this.slackMs = event.commitMs === undefined ? 1000 : 0;
      this.latestMs = Math.max(this.latestMs, Math.floor(event.commitMs ?? event.timestampMs));
      this.isXa = event.xa !== undefined;
    } else if (event.type === "query" && event.sql.startsWith("XA START")) this.isXa = true;
  }

  /** `undefined` for an event that the sink had before it was first read. */
  private timeOf({ file, start }: BinlogEvent) {
    const place = rankOf({ file, offset: start });
    const isAfterGoal = place >= this.goal;
    // An XA transaction's rows are logged when it is prepared, and count from a commit that may be far off.
    const ms = this.isXa ? NEVER_MS : this.latestMs + this.slackMs;
    const secondMs = this.latestMs - (this.latestMs % 1000);
    return ms > this.sinceMs || isAfterGoal ? { place, isAfterGoal, ms, secondMs } : undefined;
  }

  private noteStatement(event: BinlogEvent, { trail }: Watch): void {
    trail.statement = this.timeOf(event) ?? trail.statement;
  }

  private noteRows(event: RowsEvent, byId: ReadonlyMap<string, Watch>, children: readonly Watch[]): void {
    const id = tableId(event.map.database, event.map.table);
    const [time, watch] = [this.timeOf(event), byId.get(id)];
    if (!time) return;
    if (event.kind !== "insert" && event.foreignKeyChecks)
      for (const { parents, trail } of children) if (parents.has(id)) trail.cascadeMs = time.ms;
    if (!watch) return;
    const { trail, rows } = watch;
    if (time.isAfterGoal) trail.isWrittenAfterGoal = true;
    else trail.goalSecondMs = time.secondMs;
    if (!rows) return;

    const add = (image: Row | undefined, weight: string) =>
      image &&
      rows.stage.add([
        ...rows.projection.apply(unpackRow(image)),
        `${this.changes}`,
        weight,
        `${time.place}`,
        `${time.ms}`,
      ]);
    try {
      if (!event.isWhole) throw new SchemaMismatch();
      this.readerOf(event.map, rows.projection)(event, this.builder, (before, after) => {
        this.changes++;
        add(before, "-1");
        add(after, "1");
      });
    } catch (error) {
      if (!(error instanceof SchemaMismatch || error instanceof Refusal)) throw error;
      trail.opaqueMs = time.ms;
    }
  }

  private readerOf(map: TableMap, { whole }: Projection): RowsReader {
    const reader = this.readers.get(map) ?? rowsReader(map, sourceColumns(whole));
    this.readers.set(map, reader);
    return reader;
  }
}
