/** What a DDL does to which tables, for those who must know before the catalog has come to it. */
import { Catalog } from "../catalog.ts";
import { DdlType } from "../events.ts";
import { unquoted } from "../sql-tokens.ts";
import { isAlike, type TableName } from "../table.ts";
import { type Aspect, aspectsOf, namesFreedBy, namesGivenBy, newColumnsOf } from "./aspects.ts";
import { type Effect, follow, truncates } from "./follow.ts";
import { parseScript } from "./parse.ts";
import type { Attribute, Clause, Statement } from "./statement.ts";
import { keysOf } from "./syntax.ts";

interface Place {
  readonly database: string;
  readonly table: string;
}

/** A table that a statement acts on, by its names before and after. A database has the name `""`. */
interface Target {
  readonly type: DdlType;
  readonly before: TableName;
  readonly after: TableName;
}

export interface Subject extends Target {
  readonly aspects: readonly Aspect[];
  /** The names that it takes from columns, those that it gives, and those of the latter that were not in use. */
  readonly freedNames: readonly string[];
  readonly givenNames: readonly string[];
  readonly newColumns: readonly string[];
  /** The table that it is created LIKE. */
  readonly model: TableName | undefined;
}

/** Rows go from one name to another, by a rename or an exchange. */
interface Move {
  readonly from: TableName;
  readonly to: TableName;
}

/** Names are compared without regard to letter case, since some servers do so. */
export interface DdlReach {
  /** The kinds that `ignore-event` knows it by. There are none for a statement that concerns no table. */
  readonly types: DdlType[];
  readonly subjects: readonly Subject[];
  readonly moves: readonly Move[];
  /** The tables that get another's rows: of an exchange, both. */
  readonly movedTo: readonly TableName[];
  touches(place: Place): boolean;
  /** Earlier rows are gone from under the table's name. */
  empties(place: Place): boolean;
  /** It may have changed or removed earlier rows, or given them a value. */
  rewrites(place: Place): boolean;
  /** The subjects that it empties. Of a statement that cannot be parsed, the table that the producer named. */
  readonly emptied: readonly Target[];
  /** The tables that its new foreign keys refer to. */
  readonly parents: readonly TableName[];
}

type Test = (table: TableName) => boolean;

const WIPING = new Set<DdlType>([DdlType.dropDatabase, DdlType.dropTable, DdlType.renameTable]);
const REMOVING = new Set<DdlType>([DdlType.dropPartition, DdlType.truncatePartition]);

/** A statement that cannot be parsed is taken to empty every table that it may name. */
export async function reachOf({ sql, database, table }: Place & { readonly sql: string }): Promise<DdlReach> {
  const hint = { database, name: table };
  const subjects: Subject[] = [];
  const parents: TableName[] = [];
  const moves: Move[] = [];
  const parts: (Target & { wipes: boolean; rewrites?: boolean; concerns: Test })[] = [];
  for await (const statement of parseScript(sql, database)) {
    if (statement.kind === "unparsed") {
      const isNamed = mayName(statement);
      parts.push({
        type: DdlType.other,
        before: hint,
        after: hint,
        wipes: true,
        concerns: (other) => isNamed(other) || isAlike(other, hint),
      });
    }
    for (const clause of "clauses" in statement ? statement.clauses : [])
      if (clause.kind === "foreign-key") parents.push(clause.parent);
    for (const effect of follow(Catalog.empty(), statement, hint)) {
      const subject = { type: effect.type, before: effect.renamedFrom ?? effect.subject, after: effect.subject };
      const model = statement.kind === "create-like" ? statement.like : undefined;
      subjects.push({ ...subject, ...columnNamesIn(effect), aspects: aspectsOf(effect), model });
      moves.push(...movesOf(effect));
      parts.push({
        ...subject,
        wipes: WIPING.has(effect.type) || truncates(effect),
        rewrites: statement.kind === "alter-table" && (statement.ignoresErrors || statement.clauses.some(mayRewrite)),
        concerns: concernOf(statement, effect),
      });
    }
  }
  const wiping = parts.filter(({ wipes }) => wipes);
  const anyOf = (list: typeof parts) => (place: Place) =>
    list.some(({ concerns }) => concerns({ database: place.database, name: place.table }));
  return {
    types: [...new Set(parts.map(({ type }) => type))],
    subjects,
    moves,
    movedTo: moves.map(({ to }) => to),
    touches: anyOf(parts),
    empties: anyOf(wiping),
    rewrites: anyOf(parts.filter(({ rewrites }) => rewrites)),
    emptied: wiping,
    parents,
  };
}

/** For SQL whose meaning is not known, in which any word could be a table or a database. */
export function mayName({ tokens, database }: Statement): Test {
  const names = new Set(tokens.map((token) => unquoted(token).toLowerCase()));
  const isAboutDatabase = tokens.slice(0, 4).some(({ key }) => key === "DATABASE" || key === "SCHEMA");
  return (table) => {
    const namesDatabase = names.has(table.database.toLowerCase());
    if (isAboutDatabase && namesDatabase) return true;
    return names.has(table.name.toLowerCase()) && (namesDatabase || table.database === database);
  };
}

/** Judged without the table's definition, so any change of type counts. */
function mayRewrite(clause: Clause, _: number, clauses: readonly Clause[]): boolean {
  if (clause.kind === "partition") {
    const relists = clause.type === DdlType.reorganizePartition && clause.lists.added.length > 0;
    return clause.exchange !== undefined || relists || REMOVING.has(clause.type);
  }
  if (clause.kind !== "column") return clause.kind === "convert";
  const givesValue = ({ sets, defaultValue, declares }: Attribute) =>
    declares ||
    (defaultValue && keysOf(defaultValue) !== "NULL") ||
    sets?.nullable === false ||
    sets?.autoIncrement ||
    sets?.generated === "stored";
  const reusesName = clauses.some((other) => other.kind === "drop-column" && other.name === clause.name);
  return clause.replaces !== undefined || reusesName || clause.attributes.some(givesValue);
}

function columnNamesIn({ clauses = [] }: Effect) {
  return { freedNames: namesFreedBy(clauses), givenNames: namesGivenBy(clauses), newColumns: newColumnsOf(clauses) };
}

function movesOf({ subject, renamedFrom, clauses = [] }: Effect): Move[] {
  if (renamedFrom) return [{ from: renamedFrom, to: subject }];
  return exchangedBy(clauses).flatMap((other) => [
    { from: subject, to: other },
    { from: other, to: subject },
  ]);
}

function exchangedBy(clauses: readonly Clause[]): TableName[] {
  return clauses.flatMap((clause) => (clause.kind === "partition" && clause.exchange) || []);
}

function concernOf(statement: Statement, { type, subject, renamedFrom }: Effect): Test {
  if (type === DdlType.dropDatabase) return ({ database }) => isAlike({ database, name: "" }, subject);
  const exchanged = statement.kind === "alter-table" ? exchangedBy(statement.clauses) : [];
  return (table) => [subject, renamedFrom ?? subject, ...exchanged].some((other) => isAlike(table, other));
}
