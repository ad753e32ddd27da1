import { randomBytes } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import type { Log, Runtime } from "../base/runtime.ts";
import type { SinkEnvironment } from "../sinks/sink.ts";
import { objectStoreOpener, secretReader } from "../stores/open.ts";
import { outputIsFile, writeOutputFile } from "../stores/standard-output.ts";

/** Standard output is kept for data, so everything said to the user goes to standard error. */
export function say(line: string): void {
  if (process.stderr.isTTY) process.stderr.write("\r\u001b[2K");
  console.error(line);
}

/** Data. A pipe's reader may stop early, as `head` does, but a file must take it all. */
export function print(line: string): void {
  if (outputIsFile()) writeOutputFile(`${line}\n`);
  else console.log(line);
}

export function cliRuntime(): Runtime {
  return {
    nowMs: Date.now,
    sleep: (ms) => setTimeout(ms),
    uniqueId: () => randomBytes(12).toString("hex"),
    log: cliLog(),
  };
}

export function sinkEnvironment(changefeed: string, runtime: Runtime, { durable = false } = {}): SinkEnvironment {
  return { changefeed, runtime, openStore: objectStoreOpener(undefined, { durable }), readSecret: secretReader() };
}

function cliLog(): Log {
  const line = (message: string, details: Record<string, unknown> = {}) =>
    [message, ...Object.entries(details).map(([name, value]) => `${name}=${String(value)}`)].join(" ");
  return {
    info: (message, details) => say(line(message, details)),
    warn: (message, details) => say(`Warning: ${line(message, details)}`),
  };
}
