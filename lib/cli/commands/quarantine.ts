import type { Command } from "commander";
import { listQuarantine } from "../../delivery/quarantine.ts";
import { redrive } from "../../ops/redrive.ts";
import { type DeploymentFlags, findDeployment, withDeploymentOptions } from "../deployment.ts";
import { configOption, configure, fromOption, type SourceFlags } from "../options.ts";
import { say } from "../runtime.ts";
import { counted } from "../tables.ts";

export function register(program: Command): void {
  const quarantine = program
    .command("quarantine")
    .description("see and redrive the records that could not be delivered");
  withDeploymentOptions(quarantine.command("list").description("show each record's origin and reason"))
    .option("--json", "one line of JSON for each, with its content, hidden columns included")
    .action(list);
  withDeploymentOptions(
    quarantine.command("redrive").description("hand them back to their changefeed, once the cause is mended"),
  )
    .addOption(fromOption())
    .addOption(configOption())
    .action(redriveAll);
}

async function list(flags: DeploymentFlags & { json?: boolean }): Promise<void> {
  const { storage, changefeeds } = await findDeployment(flags);
  let count = 0;
  for (const changefeed of changefeeds) {
    for await (const { bytes, arrivalMs, ...record } of listQuarantine(storage, changefeed)) {
      const arrived = new Date(arrivalMs).toISOString();
      const { change, origin, reason } = record;
      const what = change
        ? `${change.kind} on ${change.database}.${change.table}`
        : counted(bytes?.length ?? 0, "byte");
      const json = () => JSON.stringify({ changefeed, arrived, ...record, bytes: bytes?.toString("base64") });
      console.log(flags.json ? json() : `${changefeed}: ${origin} (${what}, ${arrived})\n  ${reason}`);
      count++;
    }
  }
  say(`${counted(count, "record")} in quarantine.`);
}

async function redriveAll(flags: DeploymentFlags & SourceFlags): Promise<void> {
  const { storage, changefeeds, source, wake } = await findDeployment(flags);
  const decoding = source && !flags.from && !flags.config ? source : configure(flags).source;
  for (const id of changefeeds) {
    const { redriven, kept } = await redrive(storage, id, decoding);
    say(`${id}: ${counted(redriven, "record")} redriven`);
    if (kept > 0) say(`${id}: ${counted(kept, "record")} kept, being from before a position reset or a replay`);
  }
  say(await wake());
}
