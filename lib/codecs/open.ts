import type { CanalJsonOptions } from "./canal-json/options.ts";
import type { MessageCodec } from "./codec.ts";
import type { DebeziumOptions } from "./debezium/options.ts";

export interface MessageProtocol {
  readonly protocol: "canal-json" | "debezium";
  readonly canalJson: CanalJsonOptions;
  readonly debezium: DebeziumOptions;
}

export async function messageCodec(config: MessageProtocol, nowMs: number): Promise<MessageCodec> {
  return config.protocol === "debezium"
    ? (await import("./debezium/encoder.ts")).debeziumCodec(config.debezium, nowMs)
    : (await import("./canal-json/encoder.ts")).canalJsonCodec(config.canalJson, nowMs);
}
