import type { Log } from "../../base/runtime.ts";
import type { StaleMark } from "../../model/stale.ts";
import type { CommitClock } from "../../ordering/commit-clock.ts";
import type { Rules } from "../../rules/rules.ts";
import type { DdlEvent, RowEvent, TableDdl, TableVersion } from "../../schema/events.ts";
import type { Table, TableName } from "../../schema/table.ts";
import type { LoadWriter } from "../load-writer.ts";
import type { Replay } from "../replay.ts";
import type { Tables } from "../tables.ts";

/** The part of a sink's writer that takes names. */
export interface NamedWriter extends LoadWriter {
  row(event: RowEvent, seq: number): void;
  ddl(event: DdlEvent): void;
  redefine?(table: TableVersion): void;
  stale?(marks: readonly StaleMark[]): void;
}

/** What one round gives its router. */
export interface RouterParts {
  readonly writer: NamedWriter;
  readonly tables: Tables;
  /** Of every source, this one too. */
  readonly allTables: readonly Tables[];
  readonly rules: Rules;
  readonly clock: CommitClock;
  readonly log: Log;
  readonly runsDdl: boolean;
  /** The sink may hold rows from before this changefeed's memory. */
  readonly isReplay: boolean;
  readonly replay: Replay;
}

/** Gives each of the events that stand for one a commit-ts of its own. */
export type Stamp = () => bigint;

/** The first is given `commitTs`. */
export function stampsFrom(commitTs: bigint, clock: CommitClock): Stamp {
  let count = 0;
  return () => (count++ === 0 ? commitTs : clock.next());
}

export function send({ writer }: RouterParts, ddl: TableDdl, stamp: Stamp): bigint {
  const commitTs = stamp();
  writer.ddl({ ...ddl, commitTs });
  return commitTs;
}

/** Sends a statement on a source table as one on its target. */
export function sendAs(parts: RouterParts, ddl: TableDdl, { database, name }: TableName, stamp: Stamp): void {
  const subject = { database, name };
  const [before, after] = [named(ddl.before, subject), named(ddl.after, subject)];
  send(parts, { ...ddl, subject, source: ddl.subject, before, after }, stamp);
}

export function named(table: Table | undefined, { database, name }: TableName): Table | undefined {
  return table && { ...table, database, name };
}
