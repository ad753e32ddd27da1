import { type Command, Option } from "commander";
import { UsageError } from "../../base/errors.ts";
import type { Comparison } from "../../ops/verify/verify.ts";
import { compileRules } from "../../rules/compile.ts";
import { secretReader } from "../../stores/open.ts";
import { withAwsOptions } from "../deployment.ts";
import { openLake } from "../lake.ts";
import { configOption, configure, mysqlUri, wholeNumber } from "../options.ts";
import { cliRuntime } from "../runtime.ts";
import { scratchFolder } from "../scratch.ts";
import { counted, figure } from "../tables.ts";

interface Flags {
  readonly lake?: string;
  readonly replica?: string;
  readonly source: string;
  readonly config?: string;
  readonly show: number;
  readonly json?: boolean;
}

export function register(program: Command): void {
  withAwsOptions(
    program.command("verify").description("compare a lake's latest state, or a replica, with the source database"),
  )
    .option("--lake <uri>", "s3://bucket/prefix, or a folder")
    .addOption(new Option("--replica <uri>", "mysql://user:password@host:3306/").conflicts("lake"))
    .requiredOption("--source <uri>", "mysql://user:password@host:3306/")
    .addOption(configOption())
    .option("--show <n>", "how many differing rows of each table to name", wholeNumber, 20)
    .option("--json", "print a line of JSON for each table")
    .action(verify);
}

async function verify(flags: Flags): Promise<void> {
  const source = mysqlUri("--source", flags.source);
  const sink = await sinkOf(flags);
  const [{ log }, readSecret] = [cliRuntime(), secretReader()];
  const rules = await compileRules(configure(flags).changefeed.rules, { log, readSecret });
  const { compareWithSource } = await import("../../ops/verify/verify.ts");
  const verification = { sink, source, rules, readSecret, log, folder: scratchFolder(), shown: flags.show };
  for await (const comparison of compareWithSource(verification)) {
    if (comparison.problem || comparison.differing > 0) process.exitCode = 1;
    console.log(flags.json ? JSON.stringify(comparison) : describe(comparison));
  }
}

async function sinkOf({ lake, replica, config }: Flags) {
  if (replica !== undefined) return { replica: mysqlUri("--replica", replica) };
  if (lake !== undefined) return { lake: await openLake(lake, config) };
  throw new UsageError("Say what to compare with the source, with --lake or --replica.");
}

function describe({ table, rows, problem, differing, filtered, examples }: Comparison): string {
  const verdict =
    problem ??
    (differing > 0 ? `${figure(differing)} of ${counted(rows, "row")} differ` : `equal, ${counted(rows, "row")}`);
  const aside = filtered ? ` (event filters account for ${figure(filtered)})` : "";
  return [`${table}: ${verdict}${aside}`, ...examples.map(({ key, how }) => `  ${key}: ${how}`)].join("\n");
}
