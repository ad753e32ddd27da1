import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";
import pRetry, { AbortError } from "p-retry";

/** Starts a program and waits until it listens on the loopback `port`. If it exits first, the error has its output. */
export async function startServer(command, args, { port, env = {}, cwd = undefined }) {
  const child = spawn(command, args, { cwd, env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "pipe"] });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (chunk) => {
      output = (output + chunk).slice(-8000);
    });
  }
  const exited = once(child, "close");
  const kill = () => child.kill("SIGKILL");
  process.once("exit", kill);

  await pRetry(
    async () => {
      if (child.exitCode !== null) throw new AbortError(`${command} exited with ${child.exitCode}:\n${output}`);
      const socket = connect(port, "127.0.0.1");
      await once(socket, "connect");
      socket.destroy();
    },
    { retries: 1800, factor: 1, minTimeout: 100 },
  );
  return {
    output: () => output,
    /** Gives the server no chance to tidy up. */
    async stop() {
      process.off("exit", kill);
      kill();
      await exited;
    },
  };
}

/** Sets environment variables, which child processes inherit too, and returns a function that undoes it. */
export function setEnvironment(variables) {
  const before = Object.keys(variables).map((name) => [name, process.env[name]]);
  Object.assign(process.env, variables);
  return () => {
    for (const [name, value] of before) {
      if (value === undefined) delete process.env[name];
      else process.env[name] = value;
    }
  };
}
