/** What each trait of a producer's records is good for. */
import type { InputFormat } from "../../model/change.ts";
import type { Trait } from "../../sources/producer.ts";
import { producerOf } from "../../sources/producers.ts";
import type { ProducerFindings } from "./findings.ts";

export const GUARANTEES: Record<Trait, { readonly has: string; readonly lacks: string }> = {
  positions: {
    has: "Source order across shards, and the producer's resends removed",
    lacks: "only each shard's order is kept, and resends are delivered again",
  },
  transactions: { has: "Whole transactions", lacks: "a transaction can be delivered in pieces" },
  oldImages: {
    has: "Key changes become a delete and an insert",
    lacks: "key changes cannot be seen, so the old row stays behind",
  },
  wholeRows: {
    has: "Whole rows",
    lacks: "some rows lack columns, and such updates cannot be written as CSV or Parquet",
  },
  types: { has: "Exact types", lacks: "values pass as they are, and encoded ones are refused" },
  keys: { has: "Known keys", lacks: "key changes are not split, and selectors cannot be checked" },
  ddl: { has: "Schema changes followed", lacks: "" },
};

export function adviceFor(format: InputFormat, { dialect, traits }: ProducerFindings) {
  const { advice } = producerOf(format);
  const writer = dialect && { ticdc: "TiCDC", tailrace: "Tailrace" }[dialect];
  const guarantees = (Object.keys(GUARANTEES) as Trait[]).map((trait) => ({
    guarantee: GUARANTEES[trait].has,
    holds: traits[trait] ?? null,
    ...(traits[trait] === false && { otherwise: GUARANTEES[trait].lacks }),
    ...(!traits[trait] && { setting: advice.settings[trait] }),
  }));
  return { producer: writer ?? advice.name, format, guarantees, also: advice.always };
}
