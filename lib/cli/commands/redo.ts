import type { Command } from "commander";
import { findRedoLog, loadPlan, redoFeed } from "../../sinks/mysql/redo.ts";
import { objectStoreOpener } from "../../stores/open.ts";
import { applyToReplica } from "../apply.ts";
import { withAwsOptions } from "../deployment.ts";
import { mysqlUri } from "../options.ts";
import { cliRuntime, print, say } from "../runtime.ts";
import { counted } from "../tables.ts";

interface Flags {
  readonly storage: string;
  readonly changefeed?: string;
}

export function register(program: Command): void {
  const redo = program.command("redo").description("recover a MySQL replica from a changefeed's redo log");
  const command = (name: string, description: string) =>
    withAwsOptions(redo.command(name).description(description))
      .requiredOption("--storage <uri>", "the changefeed's [consistent] storage")
      .option("--changefeed <name>", "where the storage holds several");

  command("meta", "show the range of commit-ts that the log covers")
    .option("--json", "print it as JSON")
    .action(async (flags: Flags & { json?: boolean }) => {
      const { store, log } = await open(flags);
      const { afterTs } = await loadPlan(store, log.rounds[0]?.key as string);
      const meta = {
        changefeed: log.changefeed,
        rounds: log.rounds.length,
        "checkpoint-ts": afterTs,
        "resolved-ts": String(log.rounds.at(-1)?.checkpointTs),
      };
      print(
        flags.json
          ? JSON.stringify(meta)
          : Object.entries(meta)
              .map(([name, value]) => `${name}:${value}`)
              .join(", "),
      );
    });

  command("apply", "bring a replica to the log's last whole transaction")
    .requiredOption("--sink-uri <uri>", "mysql://user:password@host:3306/")
    .action(async (flags: Flags & { sinkUri: string }) => {
      const replica = mysqlUri("--sink-uri", flags.sinkUri);
      const { store, log } = await open(flags);
      const rows = await applyToReplica(replica, redoFeed(store, log, cliRuntime().log));
      say(`Applied ${counted(rows, "row")}. The replica is at commit-ts ${log.rounds.at(-1)?.checkpointTs}.`);
    });
}

async function open({ storage, changefeed }: Flags) {
  const store = objectStoreOpener()(storage.replace(/^(?:local|nfs):/, "file:"));
  return { store, log: await findRedoLog(store, changefeed) };
}
