import type { InputFormat, Shape } from "../model/change.ts";
import { canal } from "./canal/producer.ts";
import { debezium } from "./debezium/producer.ts";
import { dms } from "./dms/producer.ts";
import { maxwell } from "./maxwell/producer.ts";
import type { Producer, Semantics } from "./producer.ts";

/** From the most telling envelope to the least. They agree on the members that they share. */
export const PRODUCERS: readonly Producer[] = [dms, canal, debezium, maxwell];

const BY_FORMAT = new Map(PRODUCERS.map((producer) => [producer.format, producer]));

export function producerOf(format: InputFormat): Producer {
  return BY_FORMAT.get(format) as Producer;
}

export function semanticsOf({ format, dialect }: Pick<Shape, "format" | "dialect">): Semantics {
  return producerOf(format).semantics(dialect);
}
