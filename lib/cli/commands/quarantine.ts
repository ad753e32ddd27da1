import { createInterface } from "node:readline/promises";
import type { Command } from "commander";
import { Stop } from "../../base/errors.ts";
import {
  type ListedBatch,
  listQuarantine,
  type QuarantinedRecord,
  recordsIn,
  waitingBatches,
} from "../../delivery/quarantine.ts";
import { loadState } from "../../delivery/state.ts";
import type { Storage } from "../../log/log.ts";
import { discard } from "../../ops/discard.ts";
import { redrive } from "../../ops/redrive.ts";
import type { Item } from "../../stores/stores.ts";
import { type DeploymentFlags, findDeployment, withDeploymentOptions } from "../deployment.ts";
import { configOption, configure, fromOption, type SourceFlags } from "../options.ts";
import { say } from "../runtime.ts";
import { counted } from "../tables.ts";

export function register(program: Command): void {
  const quarantine = program
    .command("quarantine")
    .description("see, redrive or discard the records that could not be delivered");
  withDeploymentOptions(quarantine.command("list").description("show each record's origin and reason"))
    .option("--json", "one line of JSON for each, with its content, hidden columns included")
    .action(list);
  withDeploymentOptions(
    quarantine.command("redrive").description("hand them back to their changefeed, once the cause is mended"),
  )
    .addOption(fromOption())
    .addOption(configOption())
    .action(redriveAll);
  withDeploymentOptions(quarantine.command("discard").description("show them, and remove them for good"))
    .option("--dry-run", "only show them")
    .option("--yes", "do not ask first at a terminal")
    .action(discardAll);
}

async function list(flags: DeploymentFlags & { json?: boolean }): Promise<void> {
  const { storage, changefeeds } = await findDeployment(flags);
  let count = 0;
  for (const changefeed of changefeeds) {
    for await (const record of listQuarantine(storage, changefeed)) {
      console.log((flags.json ? asJson : described)(changefeed, record));
      count++;
    }
  }
  say(`${counted(count, "record")} in quarantine.`);
}

async function redriveAll(flags: DeploymentFlags & SourceFlags): Promise<void> {
  const { storage, changefeeds, source, wake } = await findDeployment(flags);
  const decoding = source && !flags.from && !flags.config ? source : configure(flags).source;
  let isAnyRunning = false;
  for (const id of changefeeds) {
    const { redriven, kept } = await redrive(storage, id, decoding);
    say(`${id}: ${counted(redriven, "record")} redriven`);
    if (kept > 0) say(`${id}: ${counted(kept, "record")} kept, being from before a position reset or a replay`);
    const state = (await loadState(storage, id))?.body.state ?? "running";
    if (state === "running") isAnyRunning = true;
    else say(`${id} is ${state}, so what is redriven waits for \`tailrace resume\`.`);
  }
  if (isAnyRunning) say(await wake());
}

async function discardAll(flags: DeploymentFlags & { dryRun?: boolean; yes?: boolean }): Promise<void> {
  const { storage, changefeeds } = await findDeployment(flags);
  for (const id of changefeeds) {
    // Only what has been shown is discarded, whatever arrives meanwhile.
    const sizes = new Map<Item<ListedBatch>, number>();
    for (const batch of await waitingBatches(storage, id)) sizes.set(batch, await show(storage, id, batch));
    const shown = [...sizes.keys()];
    const records = (batches: typeof shown) =>
      counted(
        batches.reduce((sum, batch) => sum + (sizes.get(batch) ?? 0), 0),
        "record",
      );

    if (flags.dryRun) {
      say(`${id}: ${records(shown)} would be discarded`);
    } else if (shown.length === 0 || flags.yes || (await agrees(`Discard ${records(shown)} of ${id} for good?`))) {
      const discarded = await discard(storage, id, shown);
      say(`${id}: ${records(discarded)} discarded`);
      if (discarded.length < shown.length) say(`${id}: another command took the rest out of quarantine first`);
      if ((await loadState(storage, id))?.body.staleTables)
        say(`${id}: stale marks stay; \`tailrace status\` shows them`);
    }
  }
}

/** Returns how many records the batch has. One whose object is lost can still be discarded. */
async function show(storage: Storage, changefeed: string, batch: Item<ListedBatch>): Promise<number> {
  try {
    const records = await recordsIn(storage, batch);
    for (const record of records) console.log(described(changefeed, record));
    return records.length;
  } catch (error) {
    if (!(error instanceof Stop && error.code === "log-missing")) throw error;
    console.log(`${changefeed}: ${counted(batch.body.counted, "record")} in ${batch.body.key}, which is lost`);
    return batch.body.counted;
  }
}

async function agrees(question: string): Promise<boolean> {
  if (!process.stdin.isTTY) return true;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  try {
    return /^y(?:es)?$/i.test((await terminal.question(`${question} [y/N] `)).trim());
  } finally {
    terminal.close();
  }
}

function described(changefeed: string, { change, bytes, origin, reason, arrivalMs }: QuarantinedRecord): string {
  const what = change ? `${change.kind} on ${change.database}.${change.table}` : counted(bytes?.length ?? 0, "byte");
  return `${changefeed}: ${origin} (${what}, ${new Date(arrivalMs).toISOString()})\n  ${reason}`;
}

function asJson(changefeed: string, { bytes, arrivalMs, ...record }: QuarantinedRecord): string {
  const arrived = new Date(arrivalMs).toISOString();
  return JSON.stringify({ changefeed, arrived, ...record, bytes: bytes?.toString("base64") });
}
