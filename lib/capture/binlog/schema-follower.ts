/** Moves capture's catalog by each logged statement. What it cannot follow for certain it forgets, to be described again. */
import type { Catalog } from "../../schema/catalog.ts";
import { type Effect, follow } from "../../schema/ddl/follow.ts";
import { mayName } from "../../schema/ddl/reach.ts";
import type { Statement } from "../../schema/ddl/statement.ts";
import { DdlType } from "../../schema/events.ts";
import { unquoted } from "../../schema/sql-tokens.ts";
import { isNeverRead } from "../../schema/system.ts";
import { isSameName, type TableName } from "../../schema/table.ts";
import type { QueryEvent, Session } from "../../sources/mysql/binlog/events.ts";
import type { Server } from "../../sources/mysql/server.ts";
import { statementsOf } from "../../sources/mysql/statement-text.ts";
import { type Captured, notice } from "../state/captured.ts";
import type { Recorder } from "../state/recorder.ts";
import { fillsOtherwise, garblesLabels, losesLabels, misstatesTable } from "./unwritten-effects.ts";

const AS_STATEMENT = "A write was logged as a statement, with no rows. Set binlog_format=ROW in every session.";
const UNFOLLOWED = "A statement that may have changed it could not be followed.";
const SESSION_BOUND = "An ALTER gave its rows values that depend on the settings of its session.";
/** These are logged only where they call a function that writes. */
const CALLS = new Set(["SELECT", "DO", "WITH", "CALL"]);

export type LoggedStatement = Pick<QueryEvent, "sql" | "sqlMode" | "database" | "errorCode"> &
  Partial<Session & Pick<QueryEvent, "isThreadSpecific">>;

/** Told of each table whose definition or name may have changed, or of a database by the name `""`. */
export type OnRedefined = (table: TableName, effect?: Effect) => void;

export class SchemaFollower {
  readonly listeners = new Set<OnRedefined>();
  private readonly recorder: Recorder;
  private readonly catalog: Catalog;
  private readonly server: Server;
  private readonly isWanted: (table: TableName) => boolean;

  constructor(recorder: Recorder, server: Server, isWanted: (table: TableName) => boolean) {
    this.recorder = recorder;
    this.catalog = recorder.catalog;
    this.server = server;
    this.isWanted = isWanted;
  }

  /** What to log for it. Only DDL on tables and databases is: other statements can hold passwords and values. */
  async follow(event: LoggedStatement): Promise<Captured[]> {
    const { sql, statements } = await statementsOf(event, this.server);
    const notices: Captured[] = [];
    let isLogged = false;
    for (const statement of statements) {
      if (statement.kind === "irrelevant") {
        if (statement.writesRows || CALLS.has(statement.tokens[0]?.key ?? ""))
          notices.push(...this.afterWrite(statement));
      } else if (statement.kind === "unparsed" || event.errorCode !== 0 || mayMeanTemporary(statement, event)) {
        this.recorder.agenda.isUnsure = true;
        notices.push(
          ...this.catalog
            .tables()
            .filter(mayName(statement))
            .map((table) => this.forget(table, UNFOLLOWED)),
        );
      } else if (statement.kind !== "view" && statement.kind !== "drop-view" && !isOnSystemTable(statement)) {
        const effects = follow(this.catalog, statement).filter(({ existed }) => !existed);
        isLogged ||= effects.length > 0;
        for (const effect of effects) notices.push(...this.after(effect));
        const { subject } = effects.at(-1) ?? {};
        if (
          subject &&
          effects.some(
            (one) => garblesLabels(one) || losesLabels(one, statement) || misstatesTable(one, statement, event),
          )
        )
          notices.push(this.forget(subject, UNFOLLOWED));
        else if (statement.kind !== "alter-table") continue;
        else if (dependsOnSession(statement, event) || effects.some((one) => fillsOtherwise(one, event, this.server)))
          notices.push(...effects.map(({ subject }) => notice(subject, "ddl", SESSION_BOUND)));
      }
    }
    return isLogged ? [{ kind: "ddl", database: event.database, table: "", sql }, ...notices] : notices;
  }

  /** Its rows are left out from here on. */
  forget(table: TableName, reason: string): Captured {
    this.catalog.remove(table);
    this.recorder.agenda.isUnsure = true;
    this.tell(table);
    return notice(table, "gap", reason, true);
  }

  /** For when changes to any table may be missing. */
  doubtAll(reason: string): Captured[] {
    return this.catalog
      .tables()
      .filter(this.isWanted)
      .map((table) => notice(table, "gap", reason));
  }

  private after(effect: Effect): Captured[] {
    const { agenda, segment } = this.recorder;
    const { type, subject, renamedFrom, after } = effect;
    for (const table of renamedFrom ? [renamedFrom, subject] : [subject]) {
      if (table.name !== "") agenda.note(table, { segment, silenced: undefined });
      this.tell(table, effect);
    }
    if (renamedFrom && !after) agenda.isUnsure = true;
    if (type !== DdlType.createTable) return [];
    // IF NOT EXISTS is logged also for a table that was there, and a new one takes on its database's character set.
    const isCertain = after?.table.origin === "ddl" && !agenda.isUnsure && this.catalog.database(subject.database);
    return isCertain ? [] : [this.forget(subject, UNFOLLOWED)];
  }

  /** A trigger or a function can write to any table. A write to a database that nobody follows, such as RDS's heartbeat, is let pass. */
  private afterWrite({ tokens, database }: Statement): Captured[] {
    const opening = tokens.slice(0, 6);
    const dot = /^(?:INSERT|REPLACE)$/.test(opening[0]?.key ?? "") ? opening.findIndex(({ key }) => key === ".") : -1;
    const qualifier = opening.slice(0, Math.max(dot, 0)).some(({ key }) => /^(?:SELECT|SET|\()$/.test(key))
      ? undefined
      : opening[dot - 1];
    const names = new Set(
      (qualifier ? [unquoted(qualifier)] : [database, ...tokens.map(unquoted)]).map((name) => name.toLowerCase()),
    );
    const mayMatter = this.catalog
      .tables()
      .some((table) => names.has(table.database.toLowerCase()) && this.isWanted(table));
    return mayMatter ? this.doubtAll(AS_STATEMENT) : [];
  }

  private tell(table: TableName, effect?: Effect): void {
    for (const listener of this.listeners) listener(table, effect);
  }
}

export function concerns(redefined: TableName, table: TableName): boolean {
  return redefined.name === "" ? redefined.database === table.database : isSameName(redefined, table);
}

/** A session that logs statements also logs those on a temporary table, which can have the name of a real one. */
function mayMeanTemporary({ kind }: Statement, { isThreadSpecific }: LoggedStatement): boolean {
  return isThreadSpecific === true && (kind === "truncate" || kind === "alter-table" || kind === "rename");
}

/** A replica would run it in UTC, with explicit defaults, with its own way of rounding times, and without bytes that are no text. */
function dependsOnSession(
  { tokens }: Statement,
  { sqlMode, timeZone = "UTC", explicitDefaultsForTimestamp }: LoggedStatement,
): boolean {
  const isUsual = /^(?:UTC|\+00:00)$/.test(timeZone) && explicitDefaultsForTimestamp !== false;
  const types = sqlMode.includes("_FRACTIONAL") ? ["TIME", "DATETIME", "TIMESTAMP"] : isUsual ? [] : ["TIMESTAMP"];
  return tokens.some(({ key, text }) => types.includes(key) || text.includes("\ufffd"));
}

function isOnSystemTable(statement: Statement): boolean {
  if ("name" in statement) return isNeverRead(statement.name);
  const tables = "table" in statement ? [statement.table] : "tables" in statement ? statement.tables : [];
  return tables.length > 0 && tables.every(({ database }) => isNeverRead(database));
}
