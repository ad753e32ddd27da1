import type { SinkEnvironment } from "../sink.ts";
import type { Broker } from "./broker.ts";
import type { BrokerConfig } from "./config.ts";

export async function openBroker(config: BrokerConfig, env: SinkEnvironment): Promise<Broker> {
  switch (config.kind) {
    case "stdout":
      return (await import("./stdout.ts")).stdoutBroker(config);
    case "kinesis":
      return (await import("./kinesis.ts")).kinesisBroker(config, env);
    case "kafka":
      return (await import("./kafka.ts")).kafkaBroker(config, env);
    case "pulsar":
      return (await import("./pulsar.ts")).pulsarBroker(config, env);
  }
}
