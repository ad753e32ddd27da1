/** Turns one message of any supported producer into changes. */

import { Refusal } from "../base/errors.ts";
import type { Change } from "../model/change.ts";
import type { Plan } from "./decoding/changes.ts";
import { Scanner } from "./json/scanner.ts";
import { type Envelope, type Members, Templates } from "./json/templates.ts";
import type { DecoderConfig } from "./producer.ts";
import { PRODUCERS } from "./producers.ts";

const MEMBERS: Members = Object.assign({}, ...PRODUCERS.map(({ decoding }) => decoding.members));

/** Some thousands of tables with Connect schemas. Past it, the decoder forgets all and learns again. */
const MAX_MEMORY_BYTES = 64 * 1024 * 1024;

/** The decoder throws a `Refusal` for a message that it cannot read for certain. */
export function createDecoder(config: DecoderConfig): (payload: Buffer) => Change[] {
  const scanner = new Scanner();
  const newTemplates = () => new Templates<Plan>(scanner, MEMBERS, (envelope) => planFor(envelope, config));
  let templates = newTemplates();
  return (payload) => {
    const start = scanner.load(payload);
    const isTombstone =
      start === scanner.length || (scanner.isNull(start) && scanner.skipSpace(start + 4) === scanner.length);
    if (isTombstone) return [];
    if (templates.pool.bytes > MAX_MEMORY_BYTES) templates = newTemplates();
    return templates.read(start)();
  };
}

function planFor(envelope: Envelope, config: DecoderConfig): Plan {
  const producer = PRODUCERS.find(({ decoding }) => decoding.recognises(envelope));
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
  return producer.decoding.plan(envelope, config);
}
