import type { Command } from "commander";
import { compileRules } from "../../rules/compile.ts";
import { secretReader } from "../../stores/open.ts";
import { withAwsOptions } from "../deployment.ts";
import { openLake } from "../lake.ts";
import { configOption, configure, mysqlUri, wholeNumber } from "../options.ts";
import { scratchFolder } from "../scratch.ts";
import { counted, figure } from "../tables.ts";

interface Flags {
  readonly lake: string;
  readonly source: string;
  readonly config?: string;
  readonly show: number;
  readonly json?: boolean;
}

export function register(program: Command): void {
  withAwsOptions(program.command("verify").description("compare a lake's latest state with the source database"))
    .requiredOption("--lake <uri>", "s3://bucket/prefix, or a folder")
    .requiredOption("--source <uri>", "mysql://user:password@host:3306/")
    .addOption(configOption())
    .option("--show <n>", "how many differing rows of each table to name", wholeNumber, 20)
    .option("--json", "print a line of JSON for each table")
    .action(verify);
}

async function verify(flags: Flags): Promise<void> {
  const source = mysqlUri("--source", flags.source);
  const lake = await openLake(flags.lake, flags.config);
  const readSecret = secretReader();
  const rules = await compileRules(configure(flags).changefeed.rules, { log: lake.log, readSecret });
  const { compareWithSource } = await import("../../ops/readers/verify.ts");
  for await (const comparison of compareWithSource({
    lake,
    source,
    rules,
    readSecret,
    folder: scratchFolder(),
    shown: flags.show,
  })) {
    const { table, rows, problem, differing, examples } = comparison;
    if (problem || differing > 0) process.exitCode = 1;
    const verdict =
      problem ??
      (differing > 0 ? `${figure(differing)} of ${counted(rows, "row")} differ` : `equal, ${counted(rows, "row")}`);
    console.log(
      flags.json
        ? JSON.stringify(comparison)
        : [`${table}: ${verdict}`, ...examples.map(({ key, how }) => `  ${key}: ${how}`)].join("\n"),
    );
  }
}
