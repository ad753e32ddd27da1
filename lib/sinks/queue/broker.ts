import type { BrokerConfig } from "../../config/sinks/brokers.ts";
import type { SinkEnvironment } from "../sink.ts";

export interface OutgoingMessage {
  readonly topic: string;
  readonly partition: number;
  readonly key: Buffer | undefined;
  readonly value: Buffer;
  /** The same for all messages that must stay in order, for a broker that keeps order by key. */
  readonly orderingKey: string;
}

/**
 * All that differs between queues. Each method throws a `Stop` for what cannot succeed; any other error means that
 * the broker is away, and the adapter is then closed and opened anew.
 */
export interface Broker {
  /** Creates the topic where the sink may. */
  partitionsOf(topic: string): Promise<number>;
  /** Resolves once all are acknowledged. Within a partition, none is stored before those ahead of it. */
  send(messages: readonly OutgoingMessage[]): Promise<void>;
  close(): Promise<void>;
}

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
