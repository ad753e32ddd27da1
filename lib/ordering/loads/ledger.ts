/** What a changefeed remembers of each table's loads, and of the rows that it has delivered. */
import { QuickMap } from "../../base/quick-map.ts";
import type { Shape } from "../../model/change.ts";
import type { Position } from "../../model/position.ts";
import { type TableName, tableId } from "../../schema/table.ts";
import type { Load } from "./load.ts";
import type { Rank, Stamp } from "./rank.ts";

export interface LedgerEntry {
  readonly table: TableName;
  /** The latest. */
  load?: Load | undefined;
  /** The first streamed change that was delivered. */
  firstChange?: Stamp | undefined;
  /** Rows of a load have been delivered. */
  loaded?: boolean | undefined;
  /** Rows may have been delivered before this ledger was kept. */
  inherited?: boolean | undefined;
  /** Snapshot rows may have gone out since the latest load, as part of none. They could be the head of the next. */
  mayBeMidLoad?: boolean | undefined;
  /** A change or a whole load has been delivered since it was last emptied. */
  filled?: boolean | undefined;
  /** When the last row was read that was delivered since then, and belongs to no whole load. */
  partlyReadMs?: number | undefined;
  /** The newest row that was read under this name, unless a load with a position speaks for it. It outlasts the table. */
  lastRead?: LastRead | undefined;
  /** A snapshot at this position has named it, and none of that snapshot's rows has come yet. */
  awaitedAt?: Position | undefined;
  /** Kept while few changes have been delivered since it was empty. */
  balance?: Balance | undefined;
  /** Its producer sends DDL also for tables whose rows it does not send. */
  hasAllDdl?: boolean;
  /** An insert has been delivered, and its producer leaves no column out of one. */
  showedAllColumns?: boolean;
  /** Its rows came without its CREATE, to a sink that then makes the table without foreign keys. */
  mayLackKeys?: boolean | undefined;
  /** Its latest ALTERs among those that left every row as it was. */
  harmlessAt?: Position[] | undefined;
  /** Those that have been reported as started, and may yet be loads. At most one has been told. */
  scans?: Scan[] | undefined;
}

export interface LastRead extends Rank {
  /** A statement has since emptied the table, or taken its name. */
  isGone?: boolean;
  /** A read has shown a column that the table was not known to have. */
  readonly hasWidened?: true | undefined;
  /** Kept where it has no position: they can show that a statement was seen. */
  readonly columns?: readonly string[] | undefined;
}

export interface Balance {
  changes: number;
  /** Of the hashes of its rows. */
  sum: number;
  /** The hashes of their keys, while those are few. Unlike the sum, they outlast a change of the other columns. */
  keys?: number[] | undefined;
}

export interface Scan {
  readonly id: number;
  /** By the producer's clock. */
  readonly startedMs: number;
  readonly arrivalMs: number;
  /** Set once sinks have been told of its beginning, with the table's rows and changes since, and the stream's source time. */
  told?: { readonly beginTs: string; rows: number; reachedMs: number } | undefined;
  /** How many rows it read, unless it failed. */
  end?: { readonly arrivalMs: number; readonly commitMs: number; readonly rows: number | undefined };
}

const MAX_HARMLESS = 8;

export class LoadLedger {
  /** Raised by whoever changes an entry. */
  revision = 0;
  private readonly byTable: Map<string, LedgerEntry>;
  private readonly byShape = new QuickMap<Shape, LedgerEntry>();

  constructor(stored: readonly LedgerEntry[] = []) {
    this.byTable = new Map(stored.map((entry) => [tableId(entry.table.database, entry.table.name), entry]));
  }

  toJSON(): LedgerEntry[] {
    return this.entries().filter(
      ({ load, firstChange, loaded, inherited, scans, harmlessAt, awaitedAt, lastRead }) =>
        load || firstChange || loaded || inherited || scans || harmlessAt || awaitedAt || lastRead,
    );
  }

  entries(): LedgerEntry[] {
    return [...this.byTable.values()];
  }

  of({ database, name }: TableName): LedgerEntry {
    const entry = this.byTable.get(tableId(database, name)) ?? { table: { database, name } };
    this.byTable.set(tableId(database, name), entry);
    return entry;
  }

  ofShape(shape: Shape): LedgerEntry {
    let entry = this.byShape.get(shape);
    if (!entry) {
      entry = this.of({ database: shape.database, name: shape.table });
      this.byShape.set(shape, entry);
    }
    return entry;
  }

  noteHarmless(table: TableName, position: Position): void {
    const entry = this.of(table);
    entry.harmlessAt = [...(entry.harmlessAt ?? []), position].slice(-MAX_HARMLESS);
    this.revision++;
  }

  /** For when the source's positions start again, and those that are kept here mean nothing. */
  forgetPositions(): void {
    for (const entry of this.byTable.values()) {
      if (entry.load) Object.assign(entry.load, { readAt: undefined, seenThrough: undefined, followsReset: false });
      if (entry.lastRead) entry.lastRead.readAt = undefined;
      entry.awaitedAt = entry.harmlessAt = undefined;
      if (entry.firstChange) entry.firstChange = { ...entry.firstChange, position: undefined };
    }
    this.revision++;
  }
}
