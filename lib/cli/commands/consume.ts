import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { applyToReplica } from "../apply.ts";
import { withAwsOptions } from "../deployment.ts";
import { openLake } from "../lake.ts";
import { configOption, mysqlUri } from "../options.ts";
import { say } from "../runtime.ts";
import { counted } from "../tables.ts";

const POLL_MS = 2000;

interface Flags {
  readonly upstreamUri: string;
  readonly downstreamUri: string;
  readonly config?: string;
  readonly follow?: boolean;
}

export function register(program: Command): void {
  withAwsOptions(
    program.command("consume").description("replay a lake in TiCDC's layout into MySQL, from where it last stopped"),
  )
    .requiredOption("--upstream-uri <uri>", "the lake, with the options that it was written with")
    .requiredOption("--downstream-uri <uri>", "mysql://user:password@host:3306/")
    .addOption(configOption())
    .option("--follow", "keep applying new files until interrupted")
    .action(consume);
}

async function consume({ upstreamUri, downstreamUri, config, follow = false }: Flags): Promise<void> {
  const replica = mysqlUri("--downstream-uri", downstreamUri);
  const lake = await openLake(upstreamUri, config);
  const { lakeSteps } = await import("../../ops/readers/steps.ts");
  const feed = {
    name: `lake ${lake.location.replace(/\/+$/, "")}`,
    steps: lakeSteps(lake, follow),
    mannerOf: () => "replace" as const,
    // A lake does not tell a real delete from half an update.
    cascades: false,
  };
  const interrupted = new AbortController();
  if (follow) for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => interrupted.abort());
  const again = () => sleep(POLL_MS, true, { signal: interrupted.signal }).catch(() => false);
  say(`Applied ${counted(await applyToReplica(replica, feed, follow ? again : undefined), "row")}.`);
}
