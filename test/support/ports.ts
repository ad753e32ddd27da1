import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";

/** Below those that the system hands out by itself, one of which could go to another test before its server is up. */
const [FIRST_PORT, PORTS] = [20_000, 5000];

const listen = (port) => {
  const server = createServer().listen(port, "127.0.0.1").unref();
  return once(server, "listening").then(
    () => server,
    (error) => (error.code === "EADDRINUSE" ? undefined : Promise.reject(error)),
  );
};

/** No other test gets it while this process lives, since that goes on listening on a twin port. */
export async function freePort() {
  for (;;) {
    const port = FIRST_PORT + randomInt(PORTS);
    const server = (await listen(port + PORTS)) && (await listen(port));
    if (!server) continue;
    await new Promise((resolve) => server.close(resolve));
    return port;
  }
}
