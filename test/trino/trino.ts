import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { condaTool } from "../../scripts/toolchain.mjs";
import { classPath } from "../support/jars.ts";

/** An embedded Trino that reads Glue and S3 at `endpoint`. Ask one query at a time. */
export function startTrino(endpoint) {
  const java = join(condaTool("java25", "java", ["openjdk=25"]), "java");
  const options = ["-Xmx2g", "-XX:TieredStopAtLevel=1", "-Duser.timezone=UTC", "--add-modules=jdk.incubator.vector"];
  const program = ["-cp", classPath(import.meta.dirname), join(import.meta.dirname, "Query.java"), endpoint];
  const child = spawn(java, [...options, ...program]);
  const exited = once(child, "exit");
  let log = "";
  child.stderr.on("data", (text) => (log = (log + text).slice(-4000)));
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  return {
    async ask(sql) {
      child.stdin.write(`${sql}\n`);
      for (let line = await lines.next(); !line.done; line = await lines.next()) {
        if (!line.value.startsWith("answer ")) continue;
        const { rows, error } = JSON.parse(line.value.slice("answer ".length));
        if (error) throw new Error(`${sql}: ${error}`);
        return rows;
      }
      throw new Error(`Trino has exited: ${log}`);
    },
    async stop() {
      child.kill("SIGKILL");
      await exited;
    },
  };
}
