import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { freePort } from "../support/ports.ts";
import { startServer } from "../support/servers.ts";
import { java, javaArguments, readTopic, selfSigned, writeProperties } from "./java.ts";

/** One node on loopback, with a plain listener and one for SCRAM over TLS. */
export async function startKafka(folder) {
  const [port, securePort, controllerPort] = [await freePort(), await freePort(), await freePort()];
  const { cert, key } = selfSigned(folder);
  writeFileSync(join(folder, "keystore.pem"), `${readFileSync(key)}${readFileSync(cert)}`);
  const settings = writeProperties(join(folder, "server.properties"), {
    "process.roles": "broker,controller",
    "node.id": 1,
    "log.dirs": join(folder, "data"),
    listeners: `PLAINTEXT://127.0.0.1:${port},SASL_SSL://127.0.0.1:${securePort},CONTROLLER://127.0.0.1:${controllerPort}`,
    "controller.quorum.voters": `1@127.0.0.1:${controllerPort}`,
    "controller.listener.names": "CONTROLLER",
    "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
    "auto.create.topics.enable": false,
    "ssl.keystore.type": "PEM",
    "ssl.keystore.location": join(folder, "keystore.pem"),
    "sasl.enabled.mechanisms": "SCRAM-SHA-512",
    "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config":
      "org.apache.kafka.common.security.scram.ScramLoginModule required;",
  });
  const user = ["--add-scram", "SCRAM-SHA-512=[name=cdc,password=right]"];
  await java("kafka", ["kafka.tools.StorageTool", "format", "-t", "AAAAAAAAAAAAAAAAAAAAAw", "-c", settings, ...user]);

  let server;
  const kafka = {
    port,
    cert,
    uri: (topic, options) => `kafka://127.0.0.1:${port}/${topic}?${options}`,
    secureUri: (topic, options) =>
      `kafka+ssl://127.0.0.1:${securePort}/${topic}?sasl-mechanism=SCRAM-SHA-512&sasl-user=cdc&${options}`,
    read: (topic) => readTopic("kafka", [`127.0.0.1:${port}`, topic]),
    async start() {
      server = await startServer("java", javaArguments("kafka", ["kafka.Kafka", settings]), { port, cwd: folder });
    },
    stop: () => server.stop(),
  };
  await kafka.start();
  return kafka;
}
