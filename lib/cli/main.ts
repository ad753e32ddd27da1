#!/usr/bin/env node
import { Command, CommanderError } from "commander";
import { UsageError } from "../change/errors.ts";
import * as run from "./commands/run.ts";
import { say } from "./runtime.ts";

const program = new Command("tailrace")
  .description("MySQL and TiDB changes to S3, MySQL and queues, in order and exactly once")
  .showSuggestionAfterError()
  .exitOverride();

run.register(program);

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
