/** What can make a replica's table differ from its source unseen. Each is also found in replicas that are right, so none stops. */
import type { DdlEvent } from "../../schema/events.ts";
import { tokenize } from "../../schema/sql-tokens.ts";
import { qualifiedName, quoteName, type TableName } from "../../schema/table.ts";
import type { Session } from "../../stores/mysql/session.ts";

/** In MySQL, seeing them takes the TRIGGER privilege. */
const TRIGGERS = `SELECT trigger_name AS name FROM information_schema.triggers
  WHERE event_object_schema = ? AND event_object_table = ? ORDER BY trigger_name`;
const ENGINE_WITHOUT_ROLLBACK = `SELECT t.engine AS name
  FROM information_schema.tables t JOIN information_schema.engines e ON e.engine = t.engine
  WHERE t.table_schema = ? AND t.table_name = ? AND e.transactions = 'NO' AND t.engine <> 'BLACKHOLE'`;

/** Gives a warning for each. */
export async function hazardsOf(session: Session, table: TableName, hasKey: boolean): Promise<string[]> {
  const warnings: string[] = [];
  const name = qualifiedName(table);
  const namesBy = async (sql: string) =>
    (await session.query<{ name: string }>(sql, [table.database, table.name])).map((found) => found.name);

  // A dump brings the source's triggers along, and they cannot be told from the replica's own.
  const triggers = await namesBy(TRIGGERS);
  if (triggers.length > 0)
    warnings.push(
      `The replica's ${name} has triggers: ${triggers.map(quoteName).join(", ")}. ` +
        "Drop any that the source has too, since what it does there is replicated, and would be done twice.",
    );

  const [engine] = hasKey ? [] : await namesBy(ENGINE_WITHOUT_ROLLBACK);
  if (engine)
    warnings.push(
      `The replica's ${name} has no key, and ${engine} cannot roll back, so a retry would write its rows twice. ` +
        `Run ALTER TABLE ${name} ENGINE=InnoDB on the replica.`,
    );
  return warnings;
}

/** The same for a statement that the replica has run. It keeps a partition's bound as a number, so only the text shows this. */
export function hazardsOfDdl({ subject, sql }: DdlEvent): string[] {
  const keys = [...tokenize(sql)].map(({ key }) => key);
  const bounds = keys.findIndex((key, at) => key === "VALUES" && ["LESS", "IN"].includes(keys[at + 1] ?? ""));
  if (bounds < 0 || !keys.includes("UNIX_TIMESTAMP", bounds)) return [];
  return [
    `The replica has computed partition bounds of ${qualifiedName(subject)} in UTC. If the source used another time zone, ` +
      "dropping, truncating or exchanging a partition takes other rows here: reorganize it to the source's bounds.",
  ];
}
