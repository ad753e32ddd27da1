/** Which tables a late change leaves in doubt. `newer` is the statements that went out ahead of it, in source order. */
import { shareAspect } from "../../schema/ddl/aspects.ts";
import type { DdlReach, Subject } from "../../schema/ddl/reach.ts";
import { DdlType } from "../../schema/events.ts";
import { isAlike, type TableName } from "../../schema/table.ts";

export interface Doubt {
  readonly table: TableName;
  /** The statements leave the source with a table of this name, even if they leave the catalog with none. */
  readonly isAtSource?: boolean;
  /** Its columns or keys may be wrong, and not only its rows. */
  readonly isMisdefined?: boolean;
}

export function doubtsAfterRow(table: TableName, newer: readonly DdlReach[]): Doubt[] {
  const names = namesSince([table], newer);
  return names.length > 1 ? doubtsOn(names, newer, false) : [];
}

export function doubtsAfterStatement(late: DdlReach, newer: readonly DdlReach[], hasPassedRows: boolean): Doubt[] {
  // A statement on a database, or one that cannot be parsed, does not list its tables.
  const reached = newer.flatMap(namesIn).filter((table) => touches(late, table));
  const names = namesSince([...namesIn(late), ...reached], newer);
  const hasPassedDdl = newer.some((reach) => names.some((table) => touches(reach, table)));

  const redefined = (tables: readonly TableName[]) =>
    newer.flatMap(({ subjects }) => subjects.filter((subject) => tables.some((table) => concerns(subject, table))));
  const aspects = late.subjects.flatMap((subject) => subject.aspects);
  const clashes = (subject: Subject) => shareAspect(aspects, subject.aspects);
  const isMisdefined = redefined([...names, ...late.subjects.flatMap(({ model }) => model ?? [])]).some(clashes);
  const isCrossed = hasPassedRows || hasPassedDdl || isMisdefined;

  const copies = aspects.length > 0 ? namesSince(names, newer, copiesIn).slice(names.length) : [];
  const all = [late, ...newer];
  return [...(isCrossed ? doubtsOn(names, all, isMisdefined) : []), ...doubtsOn(copies, all, true)];
}

/** The given names come first, each once. */
function namesSince(given: readonly TableName[], newer: readonly DdlReach[], stepsIn = movesIn): TableName[] {
  const names: TableName[] = [];
  const has = (table: TableName) => names.some((name) => isAlike(name, table));
  for (const table of given) if (!has(table)) names.push(table);
  for (const { from, to } of newer.flatMap(stepsIn)) if (has(from) && !has(to)) names.push(to);
  return names;
}

function movesIn({ moves }: DdlReach): DdlReach["moves"] {
  return moves;
}

/** The ways that a definition takes. */
function copiesIn({ subjects }: DdlReach): DdlReach["moves"] {
  return subjects.map(({ model, before, after }) => ({ from: model ?? before, to: after }));
}

function doubtsOn(names: readonly TableName[], statements: readonly DdlReach[], isMisdefined: boolean): Doubt[] {
  const placings = statements.flatMap(({ subjects }) => subjects).filter(({ type }) => MAKES_TABLE.has(type));
  return names.map((table) => {
    const last = placings.findLast((subject) => concerns(subject, table));
    const isAtSource = last !== undefined && MAKES_TABLE.get(last.type) === true && isAlike(last.after, table);
    return { table, isAtSource, isMisdefined };
  });
}

/** The statements that decide whether a name has a table. */
const MAKES_TABLE = new Map<DdlType, boolean>([
  [DdlType.createTable, true],
  [DdlType.renameTable, true],
  [DdlType.recoverTable, true],
  [DdlType.dropTable, false],
  [DdlType.dropDatabase, false],
]);

function concerns({ type, before, after }: Subject, table: TableName): boolean {
  if (type === DdlType.dropDatabase) return isAlike(before, { database: table.database, name: "" });
  return isAlike(before, table) || isAlike(after, table);
}

function touches(reach: DdlReach, { database, name }: TableName): boolean {
  return reach.touches({ database, table: name });
}

function namesIn({ subjects, movedTo }: DdlReach): TableName[] {
  return [...subjects.flatMap(({ before, after }) => [before, after]), ...movedTo];
}
