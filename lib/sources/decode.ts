/** Turns one message of any supported producer into changes. */

import { Refusal } from "../base/errors.ts";
import type { Change } from "../model/change.ts";
import { inputLength, isNull, load, skipSpace } from "./json/scanner.ts";
import { type Envelope, type Members, Stencils } from "./json/stencils.ts";
import { canal } from "./producers/canal.ts";
import { debezium } from "./producers/debezium.ts";
import { dms } from "./producers/dms.ts";
import { maxwell } from "./producers/maxwell.ts";
import type { DecoderConfig, Plan, Producer } from "./producers/producer.ts";

/** From the most telling envelope to the least. They agree on the members that they share. */
const PRODUCERS: readonly Producer[] = [dms, canal, debezium, maxwell];
const MEMBERS: Members = Object.assign({}, ...PRODUCERS.map(({ members }) => members));

/** Some thousands of tables with Connect schemas. Past it, the decoder forgets all and learns again. */
const MAX_MEMORY_BYTES = 64 * 1024 * 1024;

/** The decoder throws a `Refusal` for a message that it cannot read for certain. */
export function createDecoder(config: DecoderConfig): (payload: Buffer) => Change[] {
  const newStencils = () => new Stencils<Plan>(MEMBERS, (envelope) => planFor(envelope, config));
  let stencils = newStencils();
  return (payload) => {
    const start = load(payload);
    const isTombstone = start === inputLength || (isNull(start) && skipSpace(start + 4) === inputLength);
    if (isTombstone) return [];
    if (stencils.memory.bytes > MAX_MEMORY_BYTES) stencils = newStencils();
    return stencils.read(start)();
  };
}

function planFor(envelope: Envelope, config: DecoderConfig): Plan {
  const producer = PRODUCERS.find((candidate) => candidate.recognises(envelope));
  if (!producer) {
    throw new Refusal(
      "The record is JSON, but not canal-json, Debezium, Maxwell or DMS. " +
        "Send the producer's whole envelope, without a transform that flattens it.",
    );
  }
  if (config.format && config.format !== producer.format) {
    throw new Refusal(
      `The record is ${producer.format}, but the source's format is set to ${config.format}. ` +
        "Correct `format` (or --from), or leave it out.",
    );
  }
  return producer.plan(envelope, config);
}
