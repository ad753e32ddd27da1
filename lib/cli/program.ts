import { Command, CommanderError } from "commander";
import { UsageError } from "../base/errors.ts";
import * as check from "./commands/check.ts";
import * as consume from "./commands/consume.ts";
import * as control from "./commands/control.ts";
import * as erase from "./commands/erase.ts";
import * as quarantine from "./commands/quarantine.ts";
import * as query from "./commands/query.ts";
import * as redo from "./commands/redo.ts";
import * as run from "./commands/run.ts";
import * as send from "./commands/send.ts";
import * as status from "./commands/status.ts";
import * as validate from "./commands/validate.ts";
import * as verify from "./commands/verify.ts";
import { keepHeapSmall } from "./heap.ts";
import { say } from "./runtime.ts";

keepHeapSmall();

const program = new Command("tailrace")
  .description("MySQL and TiDB changes to S3, MySQL and queues, in order and exactly once")
  .showSuggestionAfterError()
  .exitOverride();

for (const command of [run, check, send, status, control, quarantine, erase, query, verify, consume, redo, validate])
  command.register(program);

try {
  await program.parseAsync();
} catch (error) {
  // Commander has already said what was wrong.
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : 2;
  } else {
    say(`Error: ${(error as Error).message || (error as NodeJS.ErrnoException).code}`);
    if (process.env.TAILRACE_DEBUG) console.error(error);
    process.exitCode = error instanceof UsageError ? 2 : 1;
  }
}
