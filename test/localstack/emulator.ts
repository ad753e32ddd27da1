/** The emulator that the stack is deployed to: the user's own, or else MiniStack, which needs no Docker. */
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ministackTools } from "../../scripts/toolchain.mjs";
import { freePort } from "../support/ports.ts";
import { setEnvironment, startServer } from "../support/servers.ts";

const LOOPBACK = ["127.0.0.1", "localhost", "[::1]"];

export async function useEmulator(givenEndpoint) {
  if (givenEndpoint && !LOOPBACK.includes(new URL(givenEndpoint).hostname))
    throw new Error(`The endpoint is ${givenEndpoint}. This deploys only to an emulator on this machine.`);
  const port = await freePort();
  const endpoint = givenEndpoint ?? `http://127.0.0.1:${port}`;
  const restore = setEnvironment({ AWS_ENDPOINT_URL: endpoint, AWS_ENDPOINT_URL_S3: endpoint });
  const server = givenEndpoint ? undefined : await startMinistack(port);
  return {
    async stop() {
      restore();
      await server?.stop();
    },
  };
}

function startMinistack(port) {
  const env = {
    BIND_HOST: "127.0.0.1",
    MINISTACK_HOST: "127.0.0.1",
    GATEWAY_PORT: String(port),
    LAMBDA_EXECUTOR: "local",
    IOT_MTLS_ENABLED: "0",
    SFTP_ENABLED: "0",
  };
  return startServer(join(ministackTools(), "ministack"), [], { port, env, cwd: tmpdir() });
}
