/** DDL commits by itself. So its intent is recorded first, with the schema as it was, and a retry looks whether that moved. */
import type { Log } from "../../base/runtime.ts";
import { tidbSpans } from "../../schema/ddl/grammar/outline.ts";
import { type DdlEvent, DdlType } from "../../schema/events.ts";
import { sqlOf, tokenize } from "../../schema/sql-tokens.ts";
import { qualifiedName, quoteName } from "../../schema/table.ts";
import { isNoSuchTable, type Session, type SqlError } from "../../stores/mysql/session.ts";
import { hazardsOfDdl } from "./hazards.ts";
import type { MysqlSinkConfig } from "./options.ts";
import { choosesCollations, withoutPadding } from "./padding.ts";
import { digest, type Marks, type Progress } from "./progress.ts";
import { shortfallsOf } from "./reflection.ts";
import { runInSourceMode } from "./sql-mode.ts";

const INTENT = "ddl";
/** Ends an intent whose statement did not run. If the schema moves after that, it is someone else's doing. */
const REFUSED = "!";
const CURE = "Bring the replica's table to what the statement expects, or apply all of it by hand, and resume.";
const LOCK_WAIT_SECONDS = 30;
/** Something that it would create is there, or that it would drop is not: the replica may be from a later dump. */
const ALREADY_DONE = [1007, 1008, 1050, 1051, 1060, 1061, 1091, 1826, 3821, 3822, 3940];

interface DdlContext {
  readonly config: Pick<MysqlSinkConfig, "sourceSqlMode">;
  readonly session: Session;
  readonly progress: Progress;
  readonly log: Log;
}

export async function runDdl(event: DdlEvent, marks: Marks, context: DdlContext): Promise<void> {
  const { session, progress } = context;
  // The server holds this until a dead client's statement has ended, so that no retry looks too early.
  const lock = `tailrace:${digest(progress.feed)}`;
  const [locked] = await session.query(`SELECT GET_LOCK(?, ${LOCK_WAIT_SECONDS}) AS held`, [lock]);
  if (Number(locked?.held) !== 1) throw new Error("An earlier DDL is still running on the replica.");
  try {
    const id = `${event.commitTs} ${digest(placeOf(event) + event.sql)}`;
    const intent = `${id} ${await fingerprint(session, event)}`;
    const earlier = progress.get(INTENT);
    const hasMoved = earlier?.startsWith(id) === true && !earlier.startsWith(intent);
    const wasRefused = earlier?.endsWith(REFUSED) === true;
    await progress.begin();
    if (!hasMoved || wasRefused) {
      progress.note(INTENT, intent);
      await progress.commit();
      const refusal = await attempt(event, hasMoved, context);
      await progress.begin();
      if (refusal) {
        progress.note(INTENT, intent + REFUSED);
        await progress.commit();
        throw refusal;
      }
    }
    progress.noteAll(marks);
    await progress.commit();
  } finally {
    await session.query("DO RELEASE_LOCK(?)", [lock]).catch(() => {});
  }
}

/**
 * Gives the error to throw if the statement is refused, and the replica does not reflect it either. One that was
 * refused before, and whose table `wasMended` since, may have been applied by hand and in other words.
 */
async function attempt(event: DdlEvent, wasMended: boolean, context: DdlContext): Promise<Error | undefined> {
  const { config, session, log } = context;
  const portable = withoutTidbSyntax(event.sql);
  const sql = portable && choosesCollations(event) ? await withoutPadding(session, portable) : portable;
  const error = await execute(session, event, sql, config.sourceSqlMode).catch((error: SqlError) => error);
  if (!error) {
    for (const warning of hazardsOfDdl(event)) log.warn(warning);
    return undefined;
  }
  const doing = `the DDL on ${placeOf(event)} at commit-ts ${event.commitTs}`;
  // The statement may have run although its answer was lost.
  if (error.passing) throw error.sorted(doing, CURE);
  if (!wasMended && !ALREADY_DONE.includes(error.errno)) return error.sorted(doing, CURE);

  const shortfalls = (await shortfallsOf(session, event, sql ?? "")).filter(({ isCertain }) => isCertain || !wasMended);
  if (shortfalls.length > 0)
    return error.sorted(doing, `In the replica, ${shortfalls.map(({ text }) => text).join(", and ")}. ${CURE}`);
  log.warn(`The replica already reflects the DDL on ${placeOf(event)}, which is passed over: ${error.message}.`);
  return undefined;
}

function placeOf({ subject }: DdlEvent): string {
  return subject.name === "" ? quoteName(subject.database) : qualifiedName(subject);
}

async function execute(
  session: Session,
  { type, subject }: DdlEvent,
  sql: string | undefined,
  mode: string | undefined,
): Promise<void> {
  const database = quoteName(subject.database);
  if (subject.name !== "" && type !== DdlType.dropTable && type !== DdlType.dropView) {
    const known = await session.query("SELECT 1 FROM information_schema.schemata WHERE schema_name = ?", [
      subject.database,
    ]);
    if (known.length === 0) await session.query(`CREATE DATABASE IF NOT EXISTS ${database}`);
  }
  if (type !== DdlType.createDatabase && subject.database !== "") {
    const used = await session
      .query(`USE ${database}`)
      .catch((error: SqlError) => (error.errno === 1049 ? undefined : Promise.reject(error)));
    if (!used) return;
  }
  if (sql !== undefined) await runInSourceMode(session, sql, mode);
}

/** TiCDC wraps such syntax in comments that MySQL passes over. Other producers leave it bare. */
function withoutTidbSyntax(sql: string): string | undefined {
  const tokens = [...tokenize(sql)];
  const spans = tidbSpans(tokens).filter(({ from }) => !tokens[from]?.guard);
  if (spans.length === 0) return sql;
  const kept = tokens.filter((_, at) => !spans.some(({ from, to }) => at >= from && at < to));
  return sqlOf(kept.filter(({ key }, at) => key !== "," || ![",", undefined].includes(kept[at + 1]?.key)));
}

async function fingerprint(session: Session, { subject, renamedFrom }: DdlEvent): Promise<string> {
  const definitions: unknown[] = [];
  for (const table of subject.name === "" ? [] : [subject, renamedFrom ?? subject]) {
    const shown = await session.query(`SHOW CREATE TABLE ${qualifiedName(table)}`).catch((error) => {
      if (!isNoSuchTable(error)) throw error;
    });
    definitions.push(shown);
  }
  return digest(JSON.stringify(definitions));
}
