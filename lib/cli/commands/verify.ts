import { type Command, InvalidArgumentError, Option } from "commander";
import { UsageError } from "../../base/errors.ts";
import { duration } from "../../config/values.ts";
import { storageOf } from "../../log/log.ts";
import { DEFAULT_SOURCE_NAME, withSource } from "../../model/channel.ts";
import { requestReload } from "../../ops/reload.ts";
import type { Comparison } from "../../ops/verify/setting.ts";
import { compileRules } from "../../rules/compile.ts";
import type { TableName } from "../../schema/table.ts";
import { secretReader } from "../../stores/open.ts";
import { type Deployment, withDeploymentOptions } from "../deployment.ts";
import { openLake } from "../lake.ts";
import { configOption, configure, mysqlUri, sourceNameOption, wholeNumber } from "../options.ts";
import { cliRuntime, print, say } from "../runtime.ts";
import { scratchFolder } from "../scratch.ts";
import { counted, figure } from "../tables.ts";
import { type SourceChoice, sourcesToCompare } from "../verify-sources.ts";

interface Flags extends SourceChoice {
  readonly lake?: string;
  readonly replica?: string;
  readonly show: number;
  readonly rate: number;
  readonly wait?: number;
  readonly json?: boolean;
}

export function register(program: Command): void {
  withDeploymentOptions(
    program.command("verify").description("compare a lake's latest state, or a replica, with the source database"),
  )
    .option("--lake <uri>", "s3://bucket/prefix, or a folder")
    .addOption(new Option("--replica <uri>", "mysql://user:password@host:3306/").conflicts("lake"))
    .option("--source <uri>", "mysql://user:password@host:3306/ (default: each uri in --config)")
    .addOption(sourceNameOption())
    .addOption(configOption())
    .option("--show <n>", "how many differing rows of each table to name", wholeNumber, 20)
    .option("--rate <n>", "the most rows to read from a server in a second", wholeNumber, 100_000)
    .option("--wait <duration>", "for a sink that lags (default: 3m, or 10s while nothing moves)", milliseconds)
    .option("--repair", "ask for a reload of each table that differs or is missing")
    .option("--json", "print a line of JSON for each table")
    .action(verify);
}

async function verify(flags: Flags): Promise<void> {
  const { sources, deployment } = await sourcesToCompare(flags);
  const sink = await sinkOf(flags);
  const [runtime, readSecret] = [cliRuntime(), secretReader()];
  const { changefeed } = configure({ config: flags.config });
  const allRules = await compileRules(changefeed.rules, { log: runtime.log, readSecret });
  const { compareWithSource } = await import("../../ops/verify/verify.ts");
  const limits = { shown: flags.show, rowsPerSecond: flags.rate, waitMs: flags.wait };
  const wrong = new Map<string, TableName[]>();
  let isUndecided = false;
  for (const source of sources) {
    const rules = allRules.forSource(source.name, source.isOneOfSeveral);
    const verification = { sink, source, rules, readSecret, runtime, folder: scratchFolder(), ...limits };
    for await (const { name, comparison, isInSource } of compareWithSource(verification)) {
      if (!comparison) continue;
      const differs = comparison.problem !== undefined || comparison.differing > 0;
      if (differs || comparison.undecided) process.exitCode = 1;
      isUndecided ||= comparison.undecided !== undefined;
      if (differs && isInSource) wrong.set(source.name, [...(wrong.get(source.name) ?? []), name]);
      const shown = ofSource(source.name, comparison);
      print(flags.json ? JSON.stringify(shown) : describe(shown));
    }
  }
  if (isUndecided) say("To decide the rest, see that the sink is running, and give a --wait above its flush interval.");
  if (flags.repair) await repair(deployment as Deployment, wrong);
}

function ofSource(source: string, comparison: Comparison): Comparison & { source?: string } {
  return {
    ...comparison,
    table: withSource(source, comparison.table),
    ...(source !== DEFAULT_SOURCE_NAME && { source }),
  };
}

async function repair(
  { storage, changefeeds, wake }: Deployment,
  wrong: ReadonlyMap<string, TableName[]>,
): Promise<void> {
  if (wrong.size === 0) return say("There is no table that a reload would mend.");
  for (const [source, tables] of wrong) {
    const named = await requestReload(storageOf(storage, source), { tables, changefeeds });
    say(`Asked for a reload of ${named.join(", ")}. ${await wake()}`);
  }
}

async function sinkOf({ lake, replica, config }: Flags) {
  if (replica !== undefined) return { replica: mysqlUri("--replica", replica) };
  if (lake !== undefined) return { lake: await openLake(lake, config) };
  throw new UsageError("Say what to compare with the source, with --lake or --replica.");
}

function milliseconds(text: string): number {
  const { data } = duration.safeParse(text);
  if (data !== undefined) return data;
  throw new InvalidArgumentError("Give a duration such as 30s or 5m.");
}

function describe(comparison: Comparison): string {
  const { table, filtered, examples } = comparison;
  const aside = filtered ? ` (event filters account for ${figure(filtered)})` : "";
  return [`${table}: ${verdictOf(comparison)}${aside}`, ...examples.map(({ key, how }) => `  ${key}: ${how}`)].join(
    "\n",
  );
}

function verdictOf({ rows, problem, differing, undecided }: Comparison): string {
  const [all, differ] = [counted(rows, "row"), `${figure(differing)} of ${counted(rows, "row")} differ`];
  if (problem) return problem;
  if (!undecided) return differing > 0 ? differ : `equal, ${all}`;
  if (differing > 0) return `${differ}, and could not tell for ${figure(undecided.rows)} more: ${undecided.reason}`;
  return `could not tell for ${figure(undecided.rows)} of ${all}: ${undecided.reason}`;
}
