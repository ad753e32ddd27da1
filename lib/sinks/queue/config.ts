/** The checked options of a queue sink. */
import type { CanalJsonOptions } from "../../codecs/canal-json/options.ts";
import type { DebeziumOptions } from "../../codecs/debezium/options.ts";
import type { Credentials, Tls } from "../../config/credentials.ts";

export interface QueueSinkConfig {
  readonly family: "queue";
  readonly broker: BrokerConfig;
  readonly protocol: "canal-json" | "debezium";
  readonly defaultTopic: string;
  readonly dispatchers: readonly Dispatcher[];
  readonly caseSensitive: boolean;
  /** Of key and value together. */
  readonly maxMessageBytes: number;
  /** Where oversized messages are kept. Without it, one stops the changefeed. */
  readonly claimCheckStorage: string | undefined;
  readonly claimCheckRawValue: boolean;
  /** Which loads have their boundaries sent, where watermarks are. A "repair" is any but a table's first. */
  readonly loadBoundaries: "none" | "repairs" | "all";
  readonly canalJson: CanalJsonOptions;
  readonly debezium: DebeziumOptions;
}

export interface Dispatcher {
  readonly matcher: readonly string[];
  readonly topic?: string | undefined;
  readonly partition: "table" | "ts" | "index-value" | "columns";
  readonly index?: string | undefined;
  readonly columns?: readonly string[] | undefined;
}

export type BrokerConfig = StdoutConfig | KinesisConfig | KafkaConfig | PulsarConfig;

export interface StdoutConfig {
  readonly kind: "stdout";
  readonly partitions: number;
}

export interface KinesisConfig {
  readonly kind: "kinesis";
  /** Without it, each open shard is a partition. */
  readonly partitions: number | undefined;
  readonly aggregate: boolean;
}

export interface KafkaConfig {
  readonly kind: "kafka";
  readonly brokers: readonly string[];
  readonly clientId: string;
  /** For new topics, and how many of an existing topic's partitions are used. */
  readonly partitions: number | undefined;
  readonly replicationFactor: number | undefined;
  readonly createTopics: boolean;
  readonly compression: "none" | "gzip" | "snappy" | "lz4" | "zstd";
  readonly connectTimeoutMs: number;
  readonly writeTimeoutMs: number;
  readonly tls: Tls | undefined;
  readonly mechanism: "PLAIN" | "SCRAM-SHA-256" | "SCRAM-SHA-512" | "AWS_MSK_IAM" | undefined;
  readonly credentials: Credentials;
}

export interface PulsarConfig {
  readonly kind: "pulsar";
  /** Pulsar's HTTP port, which also serves its WebSocket interface. */
  readonly webServiceUrl: string;
  readonly compression: "NONE" | "LZ4" | "ZLIB" | "ZSTD" | "SNAPPY";
  readonly sendTimeoutMs: number;
  readonly tls: Tls | undefined;
  readonly credentials: Credentials;
}
