import { spawn } from "node:child_process";
import { join } from "node:path";
import { text } from "node:stream/consumers";

const entry = join(import.meta.dirname, "../../dist/lib/cli/main.js");

/** Starts the built command line. `done` resolves with its exit code and output. */
export function startTailrace(args, { input = "", env = {}, cwd = undefined } = {}) {
  const child = spawn(process.execPath, [entry, ...args], { cwd, env: { ...process.env, ...env } });
  // The command may exit, or be killed, before it has read its input.
  child.stdin.on("error", () => {}).end(input);
  const exit = new Promise((resolve) => child.on("close", resolve));
  const done = Promise.all([exit, text(child.stdout), text(child.stderr)]).then(([code, stdout, stderr]) => ({
    code,
    stdout,
    stderr,
  }));
  return { child, done };
}

export function tailrace(args, options = {}) {
  return startTailrace(args, options).done;
}
