/** A table's rows in the log and in quarantine, where they have every column, in the producer's own encoding. */
import { Refusal } from "../../base/errors.ts";
import type { SourceConfig } from "../../config/config.ts";
import { tableHash } from "../../log/contents.ts";
import type { LoggedChange } from "../../log/logged-change.ts";
import type { Shape } from "../../model/change.ts";
import { UNKNOWN_TYPE } from "../../model/column-type.ts";
import { Cells, LITERAL, type Row, type Value } from "../../model/row.ts";
import { isSameName, type TableName } from "../../schema/table.ts";
import { semanticsOf } from "../../sources/producers.ts";
import { type ValueReader, valueReader } from "../../sources/value-reader.ts";
import type { FileHolder, HeldChange, Moment } from "./holder.ts";
import type { Segments } from "./segments.ts";
import type { Subject } from "./subject.ts";
import {
  columnNameAfter,
  keyNamesOf,
  momentOf,
  namesOf,
  type Renaming,
  renamingsSince,
  type Survey,
} from "./survey.ts";
import { LOG } from "./trace.ts";

export interface LogParts {
  readonly segments: Segments;
  readonly survey: Survey;
  readonly table: TableName;
  readonly subject: Subject;
  readonly source: SourceConfig;
  /** Whether the changefeed delivers a table of this name. */
  isLive(table: TableName): boolean;
}

const STEPS = { insert: "opens", update: "continues", delete: "closes" } as const;
const cells = new Cells();

export function logHolder({ segments, survey, table, subject, source, isLive }: LogParts): FileHolder {
  const names = namesOf(survey, table);
  const hashes = names.map(({ database, name }) => tableHash({ database, table: name } as Shape));
  /** By the first statement since, which decides the others. */
  const layouts = new WeakMap<Shape, Map<Renaming | undefined, ReturnType<typeof layoutOf>>>();

  /** Rows that went with a rename are that other table's now, unless it is gone, as after an online schema change. */
  function* ownAmong(changes: Iterable<LoggedChange>): Generator<HeldChange> {
    for (const change of changes) {
      if (!change.isRow || change.isErased) continue;
      const then = { database: change.shape.database, name: change.shape.table };
      if (!names.some((name) => isSameName(name, then))) continue;
      const moment = momentOf(change);
      const statements = renamingsSince(survey, then, moment);
      const now = statements.at(-1)?.to ?? then;
      if (isSameName(now, table) || (isSameName(then, table) && !isLive(now))) yield held(change, moment, statements);
    }
  }

  function layoutOf(shape: Shape, statements: readonly Renaming[]) {
    const sent = shape.columns.map(({ name }) => name.toLowerCase());
    const latest = sent.map((name) => columnNameAfter(statements, name));
    const names = subject.names.present(sent, latest);
    const columns = subject.names.columnsOf(names);
    const readers = shape.columns.map((sent, cell) => {
      const column = columns[cell] ?? { name: sent.name, type: sent.type ?? UNKNOWN_TYPE, nullable: true };
      return valueReader(shape, sent, column, source);
    });
    return { names, keyNames: keyNamesOf(shape)?.map((name) => names[sent.indexOf(name)] ?? name), readers };
  }

  function held(change: LoggedChange, moment: Moment, statements: readonly Renaming[]): HeldChange {
    const { shape } = change;
    const known = layouts.get(shape) ?? new Map();
    layouts.set(shape, known);
    const layout: ReturnType<typeof layoutOf> = known.get(statements[0]) ?? layoutOf(shape, statements);
    known.set(statements[0], layout);
    const { names, keyNames, readers } = layout;
    const { before, after } = change.images();
    return {
      id: String(change.id),
      step: change.isSnapshot ? "writes" : STEPS[change.kind as keyof typeof STEPS],
      names,
      keyNames,
      before: before && valuesOf(before, readers),
      after: after && valuesOf(after, readers),
      halves: halvesOf(change),
      ...moment,
    };
  }

  return {
    name: LOG,
    files: (after) => segments.keys(after, ({ tables }) => tables?.every((hash) => !hashes.includes(hash)) ?? false),
    async *read(key) {
      yield ownAmong(await segments.changes(key));
    },
    remove: (key, ids) => segments.erase(key, ids),
  };
}

/** A value that does not fit its type, for which the row may be in quarantine, is taken as it was sent. */
function valuesOf(row: Row, readers: readonly ValueReader[]): Value[] {
  cells.load(row);
  return readers.map((reader, cell) => {
    const [tag, text] = [cells.tag(cell), cells.value(cell)];
    if (typeof text !== "string") return text;
    try {
      return reader.convert(text, tag === LITERAL);
    } catch (error) {
      if (error instanceof Refusal) return text;
      throw error;
    }
  });
}

/** A producer that splits key changes itself sends a delete and an insert as two steps of one row. */
function halvesOf({ kind, isNumbered, position, shape }: LoggedChange): string | undefined {
  if (kind === "update" || !isNumbered || !position || !semanticsOf(shape).splitsKeyChanges) return undefined;
  return `${position.high} ${position.low} ${position.step + Number(kind === "delete")}`;
}
