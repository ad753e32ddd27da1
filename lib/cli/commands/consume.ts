import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import pRetry from "p-retry";
import { Stop, UsageError } from "../../base/errors.ts";
import { refuse } from "../../config/refuse.ts";
import { type Lake, layoutOf } from "../../ops/readers/lake.ts";
import type { Feed } from "../../sinks/mysql/feed.ts";
import type { MysqlSinkConfig } from "../../sinks/mysql/options.ts";
import { secretReader } from "../../stores/open.ts";
import { applyToReplica } from "../apply.ts";
import { withAwsOptions } from "../deployment.ts";
import { openLake } from "../lake.ts";
import { configOption, mysqlUri } from "../options.ts";
import { say } from "../runtime.ts";
import { scratchFolder } from "../scratch.ts";
import { counted } from "../tables.ts";

const POLL_MS = 2000;
/** Looking for stale tables lists the lake once more. */
const STALE_POLL_MS = 60_000;
const CONNECT_RETRIES = 2;

interface Flags {
  readonly upstreamUri: string;
  readonly downstreamUri: string;
  readonly config?: string;
  readonly follow?: boolean;
  readonly progressOf?: string;
}

export function register(program: Command): void {
  withAwsOptions(program.command("consume").description("replay a lake into MySQL, from where it last stopped"))
    .requiredOption("--upstream-uri <uri>", "the lake, with the options that it was written with")
    .requiredOption("--downstream-uri <uri>", "mysql://user:password@host:3306/")
    .addOption(configOption())
    .option("--follow", "keep applying new files until interrupted")
    .option("--progress-of <uri>", "where the lake was when it was last consumed, if it has been moved")
    .action(consume);
}

async function consume({ upstreamUri, downstreamUri, config, follow = false, progressOf }: Flags): Promise<void> {
  const replica = mysqlUri("--downstream-uri", downstreamUri);
  const lake = await openLake(upstreamUri, config);
  if (lake.catalog) refuse("consume replays a lake of changes, and an Iceberg lake holds rows.");
  const former = progressOf === undefined ? undefined : await openLake(progressOf, config);
  const feed = {
    name: await feedName(replica, lake, former?.location, follow),
    steps: await stepsOf(lake, replica, follow),
    mannerOf: () => "replace" as const,
    // A lake does not tell a real delete from half an update.
    cascades: false,
  };
  const interrupted = new AbortController();
  if (follow) for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => interrupted.abort());
  const { warnOfStale } = await import("../../ops/readers/stale.ts");
  const warn = (told?: Set<string>) =>
    warnOfStale(lake, ({ database, table }) => lake.rules.includes({ database, name: table }), told);
  const told = new Set<string>();
  let lookAt = 0;
  const again = async () => {
    if (Date.now() >= lookAt) {
      lookAt = Date.now() + STALE_POLL_MS;
      await warn(told).catch((error) => lake.log.warn(`Could not look for stale tables: ${error.message}`));
    }
    return sleep(POLL_MS, true, { signal: interrupted.signal }).catch(() => false);
  };
  say(`Applied ${counted(await applyToReplica(replica, feed, follow ? again : undefined), "row")}.`);
  await warn();
}

async function feedName(
  replica: MysqlSinkConfig,
  lake: Lake,
  formerLocation: string | undefined,
  waits: boolean,
): Promise<string> {
  const { connect } = await import("../../sinks/mysql/session.ts");
  const { SqlError } = await import("../../stores/mysql/session.ts");
  const { progressName } = await import("../../ops/readers/progress-name.ts");
  const attempt = async () => {
    const session = await connect(replica, secretReader());
    return progressName(session, lake, formerLocation).finally(() => session.close());
  };
  const explain = (error: unknown): never => {
    if (!(error instanceof SqlError)) throw error;
    throw error.sortedWithGrant("reading progress", "Grant all rights on database `tailrace`, and run again.");
  };
  return pRetry(() => attempt().catch(explain), {
    retries: waits ? Number.POSITIVE_INFINITY : CONNECT_RETRIES,
    factor: 1,
    minTimeout: POLL_MS,
    shouldRetry: ({ error }) => !(error instanceof Stop || error instanceof UsageError),
    onFailedAttempt: ({ error }) => void (waits && lake.log.warn(error.message)),
  });
}

/** An empty lake has no layout yet, but its URI may say which it will have. */
async function stepsOf(lake: Lake, { createTables }: MysqlSinkConfig, live: boolean): Promise<Feed["steps"]> {
  const isHive = (live && lake.options.layout === "hive") || (await layoutOf(lake)) === "hive";
  if (!isHive) return (await import("../../ops/readers/steps.ts")).lakeSteps(lake, { live, wary: true });
  const { Warehouse } = await import("../../ops/readers/warehouse.ts");
  const { hiveSteps } = await import("../../ops/readers/hive-steps.ts");
  return hiveSteps(lake, await Warehouse.open(scratchFolder()), createTables);
}
