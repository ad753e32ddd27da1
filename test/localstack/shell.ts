import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

const DONE = "=== done ===";

/** Runs a command that ends in a shell, and types into that. The first command that fails ends it. */
export function typeInto(command, cwd) {
  const child = spawn("bash", ["-c", command], { cwd });
  const closed = once(child, "close");
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  let errors = "";
  child.stderr.on("data", (chunk) => {
    errors += chunk;
  });
  child.stdin.on("error", () => {}).write("set -eo pipefail\n");
  return {
    /** Gives what has been printed since the last call. */
    async run(commands) {
      child.stdin.write(`{\n${commands}\n} < /dev/null\necho "${DONE}"\n`);
      const printed = [];
      for (let line = await lines.next(); !line.done; line = await lines.next()) {
        if (line.value === DONE) return printed.join("\n");
        printed.push(line.value);
      }
      await closed;
      throw new Error(`The shell ended in:\n${commands}\n${printed.join("\n")}\n${errors.slice(-4000)}`);
    },
    async exit() {
      child.stdin.end();
      return (await closed)[0];
    },
  };
}
