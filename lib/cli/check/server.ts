/** `tailrace check mysql://…`: what the server's settings and grants allow, and the SQL that mends them. */

import type { SourceConfig } from "../../config/config.ts";
import type { MysqlAddress } from "../../config/mysql.ts";
import type { Rules } from "../../rules/rules.ts";
import type { TableName } from "../../schema/table.ts";
import type { Finding } from "../../sources/mysql/fitness/server.ts";
import { examineServer, type Fitness } from "../../sources/mysql/fitness.ts";
import { connect, type Session } from "../../stores/mysql/session.ts";
import { secretReader } from "../../stores/open.ts";
import { print, say } from "../runtime.ts";
import { counted } from "../tables.ts";

const SHOWN_TABLES = 20;
const LABELS = { ok: "yes", advice: "advice", required: "NO" };
const INDENT = " ".repeat(10);
const TABLE_NOTES = {
  keyless: "Without a key, and so loaded in one read that cannot resume",
  cascading: "Changed by a foreign key's cascade, which most servers do not log, and so reloaded after one",
  notInnodb: "Not InnoDB, and so without a consistent read: writes wait for a load, and can be half logged",
};

/** Of several, each is named, and one that cannot be reached does not keep the others from being checked. */
export async function checkServers(sources: readonly SourceConfig[], rules: Rules, asJson: boolean): Promise<void> {
  const isOnly = sources.length === 1;
  for (const { name, database } of sources) {
    if (!database) {
      say(`Source ${name} has no uri. Check its records with --source-name ${name}, and a file or --stream.`);
      continue;
    }
    const report = await reportOn(database.address, rules).catch((error: Error) => {
      if (isOnly) throw error;
      return { ready: false, error: error.message };
    });
    const text = "error" in report ? `It cannot be checked. ${report.error}` : describe(report);
    if (asJson) print(JSON.stringify(isOnly ? report : { source: name, ...report }));
    else print(isOnly ? text : `Source ${name}: ${text}\n`);
    if (!report.ready) process.exitCode = 1;
  }
}

async function reportOn(address: MysqlAddress, rules: Rules) {
  const session = await connect(address, secretReader());
  try {
    const fitness = await examineServer(session, (table) => rules.includes(table));
    return reportOf(fitness, await tlsFinding(session, address));
  } finally {
    session.close();
  }
}

async function tlsFinding(session: Session, { tls }: MysqlAddress): Promise<Finding> {
  const subject = "TLS";
  if (tls?.verify) return { subject, level: "ok", message: "The connection is encrypted, and the server is verified." };
  const [cipher] = await session.query("SHOW SESSION STATUS LIKE 'Ssl_cipher'");
  const message = `The connection is ${cipher?.Value ? "encrypted, but the server is not verified" : "not encrypted"}.`;
  return {
    subject,
    level: "advice",
    message,
    steps: "Add tls=true to the URI, or ssl-ca=<file> for a CA of your own.",
  };
}

function reportOf({ server: { product, version, managedBy }, account, findings, tables }: Fitness, tls: Finding) {
  const unmet = findings.filter(({ level }) => level === "required");
  const names = (list: readonly TableName[]) => list.map(({ database, name }) => `${database}.${name}`);
  return {
    ready: unmet.length === 0,
    server: { product, version, managedBy },
    account,
    findings: [...findings, tls],
    sql: unmet.flatMap(({ sql = [] }) => sql),
    tables: names(tables.all),
    keyless: names(tables.keyless),
    cascading: names(tables.cascading),
    notInnodb: names(tables.notInnodb),
  };
}

function describe(report: ReturnType<typeof reportOf>): string {
  const { server, account, findings, sql, tables } = report;
  const lines = [
    `${server.product} ${server.version}${server.managedBy ? ` on ${server.managedBy}` : ""}, as ${account}`,
  ];
  for (const finding of findings) {
    // What is required is gathered at the end, to be copied in one piece.
    const cure = [
      ...(finding.level === "advice" ? (finding.sql ?? []) : []),
      ...(finding.steps ? [finding.steps] : []),
    ];
    lines.push(`  ${LABELS[finding.level].padEnd(8)}${finding.message}`, ...cure.map((line) => INDENT + line));
  }
  lines.push("", `The account sees ${counted(tables.length, "table")} that the filter lets in.`);
  for (const [kind, note] of Object.entries(TABLE_NOTES)) {
    const names = report[kind as keyof typeof TABLE_NOTES];
    const more = names.length > SHOWN_TABLES ? `, and ${names.length - SHOWN_TABLES} more that --json lists` : "";
    if (names.length > 0) lines.push(`  ${note}:`, `    ${names.slice(0, SHOWN_TABLES).join(", ")}${more}`);
  }
  lines.push("", report.ready ? "The server is ready." : "The server is not ready.");
  if (sql.length > 0) lines.push("Run this as an administrator:", ...sql.map((statement) => `  ${statement}`));
  return lines.join("\n");
}
