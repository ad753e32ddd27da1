import type { Command } from "commander";
import { isMysqlUri } from "../../config/mysql.ts";
import { refuse } from "../../config/refuse.ts";
import { sourcesOf } from "../../config/sources.ts";
import { compileRules, withoutSecrets } from "../../rules/compile.ts";
import { WHICH_SOURCE } from "../../setup/load.ts";
import { adviceFor } from "../check/advice.ts";
import { examine, type Findings, type Sample } from "../check/findings.ts";
import { withAwsOptions } from "../deployment.ts";
import { readRecords } from "../input.ts";
import {
  configOption,
  configure,
  fromOption,
  type SourceFlags,
  schemaOption,
  sourceNameOption,
  wholeNumber,
} from "../options.ts";
import { cliRuntime, print } from "../runtime.ts";
import { counted } from "../tables.ts";

const SHOWN_REASONS = 10;

interface Flags extends SourceFlags {
  readonly stream?: string;
  readonly records: number;
  readonly json?: boolean;
}

export function register(program: Command): void {
  withAwsOptions(
    program
      .command("check")
      .description("say what a MySQL server or a producer's records allow, and how to get the rest"),
  )
    .argument("[source]", "mysql://user@host:3306/, a file of records, or - for standard input")
    .option("--stream <name>", "sample this stream instead, from its oldest records")
    .option(
      "--records <n>",
      "how many to read of each shard, or of the file besides its snapshot rows",
      wholeNumber,
      5000,
    )
    .addOption(fromOption())
    .addOption(configOption())
    .addOption(sourceNameOption())
    .addOption(schemaOption())
    .option("--json", "print it as JSON")
    .action(check);
}

async function check(path: string | undefined, flags: Flags): Promise<void> {
  const sourceUri = path && isMysqlUri(path) ? path : undefined;
  const { source, sources, changefeed } = configure({ ...flags, sourceUri });
  const asksServers = sourceUri !== undefined || !(path || flags.stream);
  if ((path && flags.stream) || (asksServers && sources.every(({ database }) => !database)))
    refuse("Give either a file or --stream, or else a mysql:// URI.");
  if (!asksServers && sources.length > 1) refuse(WHICH_SOURCE);
  const { log } = cliRuntime();
  const rules = await compileRules(changefeed.rules, withoutSecrets(log));
  if (asksServers) return (await import("../check/server.ts")).checkServers(sources, rules, flags.json ?? false);
  const own = rules.forSource(source.name, sourcesOf(changefeed).length > 1);
  const findings = await examine(await sample(path, flags), source, own, log);
  const report = reportOf(findings);
  print(flags.json ? JSON.stringify(report) : describe(report));
  if (findings.stops.size > 0 || findings.producers.size === 0) process.exitCode = 1;
}

async function sample(path: string | undefined, { stream = "", records: limit }: Flags): Promise<Sample> {
  if (path) return { records: recordsIn(path), limit };
  const { sampleStream } = await import("../../stores/aws/kinesis-source.ts");
  const oldest = (await sampleStream(stream, { perShard: limit })).sort((a, b) => a.arrivalMs - b.arrivalMs);
  return { records: oldest.map(({ data }) => data), limit: oldest.length };
}

async function* recordsIn(path: string): AsyncIterable<Buffer> {
  for await (const batch of readRecords(path)) for (const { data } of batch) yield data;
}

function reportOf({ records, producers, tables, refusals, stops }: Findings) {
  return {
    records,
    tables: [...tables].sort(),
    producers: [...producers].map(([format, found]) => ({
      ...adviceFor(format, found),
      rows: found.rows,
      snapshotRows: found.snapshotRows,
    })),
    refusals: [...refusals].map(([reason, count]) => ({ reason, count })),
    stops: [...stops],
  };
}

function describe({ records, tables, producers, refusals, stops }: ReturnType<typeof reportOf>): string {
  const lines = [`Read ${counted(records, "record")}, of ${counted(tables.length, "table")}.`];
  if (producers.length === 0) lines.push("None of them holds a row, so the producer cannot be told.");
  for (const { producer, format, rows, snapshotRows, guarantees, also } of producers) {
    lines.push("", `Producer: ${producer} (${format}), ${counted(rows, "row")}`);
    if (rows > 0 && snapshotRows === rows)
      lines.push("  All are a snapshot's, and do not show how changes are sent. Check later records too.");
    for (const { guarantee, holds, otherwise, setting } of guarantees) {
      lines.push(
        `  ${(holds === null ? "not seen" : holds ? "yes" : "NO").padEnd(10)}${guarantee}${otherwise ? `: ${otherwise}` : ""}`,
      );
      if (setting) lines.push(`${" ".repeat(14)}${holds === null ? "needs" : "to get it"}: ${setting}`);
    }
    lines.push("  A sample cannot show these, so check them too:", ...also.map((setting) => `    ${setting}`));
  }
  for (const { reason, count } of refusals.slice(0, SHOWN_REASONS))
    lines.push("", `Would be quarantined (${count}): ${reason}`);
  for (const reason of stops) lines.push("", `Would stop the changefeed: ${reason}`);
  return lines.join("\n");
}
