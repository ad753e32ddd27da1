import { createHmac } from "node:crypto";
import { join } from "node:path";
import pRetry from "p-retry";
import { freePort } from "../support/ports.ts";
import { startServer } from "../support/servers.ts";
import { javaArguments, readTopic, selfSigned, writeProperties } from "./java.ts";

const SIGNING_KEY = Buffer.alloc(32, "test");
const OPENED = ["java.io", "java.net", "java.nio", "sun.net", "sun.nio.ch", "jdk.internal.misc", "java.util.zip"];

function tokenFor(sub) {
  const signed = [{ alg: "HS256" }, { sub }]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .join(".");
  return `${signed}.${createHmac("sha256", SIGNING_KEY).update(signed).digest("base64url")}`;
}

/** Pulsar standalone on loopback, which wants a token, with and without TLS. */
export async function startPulsar(folder) {
  const [port, webPort, securePort, bookiePort] = [
    await freePort(),
    await freePort(),
    await freePort(),
    await freePort(),
  ];
  const { cert, key } = selfSigned(folder);
  const token = tokenFor("admin");
  const settings = writeProperties(join(folder, "standalone.conf"), {
    clusterName: "standalone",
    bindAddress: "127.0.0.1",
    advertisedAddress: "127.0.0.1",
    listeningInterface: "lo",
    allowLoopback: true,
    brokerServicePort: port,
    webServicePort: webPort,
    webServicePortTls: securePort,
    tlsCertificateFilePath: cert,
    tlsKeyFilePath: key,
    webSocketServiceEnabled: true,
    allowAutoTopicCreation: false,
    managedLedgerDefaultEnsembleSize: 1,
    managedLedgerDefaultWriteQuorum: 1,
    managedLedgerDefaultAckQuorum: 1,
    // Without a subscription, Pulsar would drop what it has been sent.
    defaultRetentionTimeInMinutes: -1,
    defaultRetentionSizeInMB: -1,
    diskUsageThreshold: 0.999,
    diskUsageWarnThreshold: 0.998,
    authenticationEnabled: true,
    authenticationProviders: "org.apache.pulsar.broker.authentication.AuthenticationProviderToken",
    tokenSecretKey: `data:;base64,${SIGNING_KEY.toString("base64")}`,
    brokerClientAuthenticationPlugin: "org.apache.pulsar.client.impl.auth.AuthenticationToken",
    brokerClientAuthenticationParameters: `token:${token}`,
    superUserRoles: "admin",
  });
  const args = [
    ...OPENED.map((name) => `--add-opens=java.base/${name}=ALL-UNNAMED`),
    ...["org.apache.pulsar.PulsarStandaloneStarter", "--config", settings, "--bookkeeper-port", String(bookiePort)],
    ...["--no-functions-worker", "--no-stream-storage"],
  ];
  const web = `http://127.0.0.1:${webPort}`;
  async function admin(path, request = {}) {
    const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
    const response = await fetch(`${web}/admin/v2/${path}`, { ...request, headers });
    if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
  }

  let server;
  const pulsar = {
    web,
    token,
    cert,
    uri: (topic, options) =>
      `pulsar://127.0.0.1:${port}/${topic}?web-service-url=${web}&authentication-token=${token}&${options}`,
    secureUri: (topic, options) =>
      `pulsar+ssl://127.0.0.1/${topic}?web-service-url=https://127.0.0.1:${securePort}&${options}`,
    create: (topic, partitions) =>
      admin(`persistent/public/default/${topic}${partitions ? "/partitions" : ""}`, {
        method: "PUT",
        body: partitions,
      }),
    read: (topic) => readTopic("pulsar", [`pulsar://127.0.0.1:${port}`, topic, token]),
    async start() {
      server = await startServer("java", javaArguments("pulsar", args), { port: webPort, cwd: folder });
      await pRetry(() => admin("namespaces/public/default"), { retries: 300, factor: 1, minTimeout: 300 });
    },
    stop: () => server.stop(),
  };
  await pulsar.start();
  return pulsar;
}
