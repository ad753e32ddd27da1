/** The one pass over all of the log: for statements that rename or drop, for unreadable records, and for the table's shapes. */
import { pMapIterable } from "p-map";
import type { LoggedChange } from "../../log/logged-change.ts";
import type { Shape } from "../../model/change.ts";
import type { Node } from "../../rules/expression/parse.ts";
import { isSameName, type TableName } from "../../schema/table.ts";
import { isSpeltOut } from "./condition.ts";
import { type ColumnRename, compareMoments, type Moment, type Pace } from "./holder.ts";
import { isQuarantined, type Segments } from "./segments.ts";

const SEGMENTS_IN_FLIGHT = 8;
const MAY_RENAME = /rename|change|drop/i;

export interface Renaming extends Moment {
  readonly from: TableName;
  readonly to: TableName;
  readonly columns: readonly ColumnRename[];
  /** Columns, in lower case. */
  readonly dropped?: readonly string[];
}

/** Plain JSON data. */
export interface Survey {
  readonly renamings: Renaming[];
  /** What rows say of the table, which may be one that the changefeed filters out or has dropped. */
  readonly shapes: Shape[];
  /** Unreadable records that spell out what the condition asks for. */
  readonly doomed: [file: string, ids: string[]][];
  /** How many others there are. Those in quarantine are mostly in the log as well. */
  readonly unreadable: { log: number; quarantine: number };
  after?: string;
  isDone?: boolean;
}

export const newSurvey = (): Survey => ({
  renamings: [],
  shapes: [],
  doomed: [],
  unreadable: { log: 0, quarantine: 0 },
});

/** False if it gave way. */
export async function followSurvey(
  survey: Survey,
  segments: Segments,
  { table, condition }: { table: TableName; condition: readonly Node[] },
  pace: Pace,
): Promise<boolean> {
  if (survey.isDone) return true;
  const shapes = new Set(survey.shapes);
  const load = async (key: string) => ({ key, changes: await segments.changes(key) });
  for await (const { key, changes } of pMapIterable(segments.keys(survey.after), load, {
    concurrency: SEGMENTS_IN_FLIGHT,
  })) {
    const ids: string[] = [];
    for (const change of changes) {
      if (change.kind === "ddl" && !isQuarantined(key)) survey.renamings.push(...(await renamingsBy(change)));
      if (change.isRow && change.shape.table === table.name && change.shape.database === table.database)
        shapes.add(change.shape);
      const record = change.kind === "unreadable" && change.unreadable().bytes.toString();
      if (!record) continue;
      if (condition.some((node) => isSpeltOut(node, record, table.name))) ids.push(String(change.id));
      else survey.unreadable[isQuarantined(key) ? "quarantine" : "log"]++;
    }
    if (ids.length > 0) survey.doomed.push([key, ids]);
    survey.shapes.push(...[...shapes].slice(survey.shapes.length));
    survey.after = key;
    if (!(await pace())) return false;
  }
  survey.renamings.sort(compareMoments);
  survey.isDone = true;
  return true;
}

export function momentOf(change: LoggedChange): Moment {
  const { position } = change;
  return {
    order: [change.firstArrivalMs, Number(change.origin.sequence.slice(-15)), change.id],
    position: position && [position.high, position.low, position.step],
  };
}

/** What has since been done to the table that had this name at that moment, oldest first. */
export function renamingsSince({ renamings }: Survey, table: TableName, moment: Moment): Renaming[] {
  const since: Renaming[] = [];
  for (const renaming of renamings)
    if (isSameName(renaming.from, since.at(-1)?.to ?? table) && compareMoments(moment, renaming) < 0)
      since.push(renaming);
  return since;
}

/** What a column is called after those statements, or `null` if one has dropped it. */
export function columnNameAfter(statements: readonly Renaming[], first: string): string | null {
  let name = first;
  for (const { columns, dropped } of statements) {
    if (dropped?.includes(name)) return null;
    name = columns.find(([from]) => from === name)?.[1] ?? name;
  }
  return name;
}

/** Every name that the table may have had, its own first. */
export function namesOf({ renamings }: Survey, table: TableName): TableName[] {
  const names = [table];
  for (const { from, to } of renamings.toReversed())
    if (names.some((name) => isSameName(name, to)) && !names.some((name) => isSameName(name, from))) names.push(from);
  return names;
}

/** A producer that names no primary key may not know of one, or of a unique key that serves as such. */
export function keyNamesOf({ primaryKey, format }: Shape): string[] | undefined {
  return primaryKey?.length || format === "mysql" ? primaryKey?.map((name) => name.toLowerCase()) : undefined;
}

export function columnChangesOf(survey: Survey, table: TableName): { renames: ColumnRename[]; dropped: string[] } {
  const names = namesOf(survey, table);
  const own = survey.renamings.filter(({ from }) => names.some((name) => isSameName(name, from)));
  return { renames: own.flatMap(({ columns }) => columns), dropped: own.flatMap(({ dropped = [] }) => dropped) };
}

async function renamingsBy(change: LoggedChange): Promise<Renaming[]> {
  const { sql, database } = change.ddl();
  if (!MAY_RENAME.test(sql)) return [];
  const { parseScript } = await import("../../schema/ddl/parse.ts");
  const found: Renaming[] = [];
  const add = (from: TableName, to: TableName, columns: ColumnRename[] = [], dropped: string[] = []) =>
    found.push({ ...momentOf(change), from: nameOf(from), to: nameOf(to), columns, dropped });
  for await (const statement of parseScript(sql, database)) {
    if (statement.kind === "rename") for (const [from, to] of statement.pairs) add(from, to);
    if (statement.kind !== "alter-table") continue;
    const columns = statement.clauses.flatMap((clause): ColumnRename[] => {
      if (clause.kind === "rename-column") return [[clause.name.toLowerCase(), clause.newName.toLowerCase()]];
      return clause.kind === "column" && clause.replaces
        ? [[clause.replaces.toLowerCase(), clause.name.toLowerCase()]]
        : [];
    });
    const to = statement.clauses.findLast((clause) => clause.kind === "rename-table")?.table;
    const dropped = statement.clauses.flatMap((clause) =>
      clause.kind === "drop-column" ? clause.name.toLowerCase() : [],
    );
    if (to || columns.length + dropped.length > 0) add(statement.table, to ?? statement.table, columns, dropped);
  }
  return found;
}

const nameOf = ({ database, name }: TableName): TableName => ({ database, name });
