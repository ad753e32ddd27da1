/** The statement that changes one shard's rows in a merged table, as the replica must run it. */
import type { DdlEvent } from "../../schema/events.ts";
import { tokenize } from "../../schema/sql-tokens.ts";
import { quoteName } from "../../schema/table.ts";
import type { Session } from "../../stores/mysql/session.ts";
import { readDefinition } from "./definition.ts";

/** It stands for a DDL, which fired no ON UPDATE at the source. A column that is assigned to itself fires none here. */
export async function shardEditSql(session: Session, { subject, sql }: DdlEvent): Promise<string> {
  const set = [...tokenize(sql)].find(({ key }) => key === "SET");
  if (!set) return sql;
  const { columns } = await readDefinition(session, subject);
  const kept = columns.filter(({ onUpdateNow }) => onUpdateNow).map(({ name }) => quoteName(name));
  // They go first, so that the statement's own assignments win.
  const end = set.start + set.text.length;
  return sql.slice(0, end) + kept.map((name) => ` ${name} = ${name},`).join("") + sql.slice(end);
}
