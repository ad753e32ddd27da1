/** Turns one message of any supported producer into changes. */

import { Refusal } from "../base/errors.ts";
import type { Change } from "../model/change.ts";
import { type Row, RowBuilder } from "../model/row.ts";
import type { RecordBatch } from "../stores/record-batch.ts";
import { ExpressBatch, type LoggedRows } from "./decoding/express.ts";
import type { Plan } from "./decoding/plan.ts";
import { Recipes } from "./decoding/recipes.ts";
import { knowledge } from "./json/knowledge.ts";
import { type Envelope, type Members, Templates } from "./json/templates.ts";
import type { DecoderConfig } from "./producer.ts";
import { PRODUCERS } from "./producers.ts";

const MEMBERS: Members = Object.assign({}, ...PRODUCERS.map(({ decoding }) => decoding.members));

const keptRows = new RowBuilder();

interface Learned {
  readonly templates: Templates<Plan>;
  readonly recipes: Recipes;
}

export class Decoder {
  private readonly config: DecoderConfig;
  private readonly scanner = knowledge().scanner;
  private learned: Learned;
  /** The last message had a recipe, so the next is likely to. */
  private expectsRecipe = false;

  constructor(config: DecoderConfig) {
    this.config = config;
    this.learned = newlyLearned(config);
  }

  /**
   * Takes the bytes that the next messages are ranges of, until any decoder of the thread opens others.
   * `isText` says that they are known to be UTF-8.
   */
  open(bytes: Buffer, isText: boolean): void {
    this.scanner.open(bytes, isText);
  }

  /** Rows last until the next message. Throws a `Refusal` for a message that it cannot read for certain. */
  decode(from: number, to: number): Change[] {
    const { scanner } = this;
    const start = scanner.load(from, to);
    if (scanner.isTombstone(start)) return [];
    this.expectsRecipe = false;
    const plan = this.current().templates.read(start);
    const changes = plan();
    this.expectsRecipe = plan.recipe !== undefined;
    return changes;
  }

  /**
   * For a batch of UTF-8 whose arrivals never fall. The function that it gives has the kernel log messages from one
   * on, as far as it can, and returns the first that must be decoded instead.
   */
  express(batch: RecordBatch, isAggregate: boolean, add: (rows: LoggedRows) => void): (first: number) => number {
    const express = new ExpressBatch(this.scanner, batch, isAggregate);
    return (first) => {
      let next = first;
      while (this.expectsRecipe && next < batch.starts.length) {
        const { templates, recipes } = this.current();
        add(express.log(next, templates.firstTexts, recipes.shapes));
        next = express.next;
        this.expectsRecipe = express.isThrough;
      }
      return next;
    };
  }

  private current(): Learned {
    if (this.learned.templates.known.pool.isFull) this.learned = newlyLearned(this.config);
    return this.learned;
  }
}

function newlyLearned(config: DecoderConfig): Learned {
  const known = knowledge();
  const recipes = new Recipes(known);
  const templates = new Templates<Plan>(known, MEMBERS, (envelope, lastText) => {
    const plan = planFor(envelope, config);
    if (plan.recipe) recipes.add(lastText, plan.recipe);
    return plan;
  });
  return { templates, recipes };
}

/** For messages that come one at a time, and whose rows are kept. */
export function createDecoder(config: DecoderConfig): (payload: Buffer) => Change[] {
  const decoder = new Decoder(config);
  return (payload) => {
    decoder.open(payload, false);
    return decoder.decode(0, payload.length).map(withOwnRows);
  };
}

function withOwnRows(change: Change): Change {
  return "before" in change ? { ...change, before: copyOf(change.before), after: copyOf(change.after) } : change;
}

function copyOf(row: Row | undefined): Row | undefined {
  if (!row) return undefined;
  keptRows.cells(row.bytes, row.start, row.end);
  return keptRows.finish();
}

function planFor(envelope: Envelope, config: DecoderConfig): Plan {
  const producer = PRODUCERS.find(({ decoding }) => decoding.recognises(envelope));
  if (!producer) {
    throw new Refusal(
      "The record is JSON, but not canal-json, Debezium, Maxwell or DMS. " +
        "Send the producer's whole envelope, without a transform that flattens it.",
    );
  }
  if (config.connector !== undefined && producer.format !== "debezium")
    throw new Refusal(
      `The record is ${producer.format}, which names no connector. Take \`connector\` out of the source.`,
    );
  if (config.format && config.format !== producer.format) {
    throw new Refusal(
      `The record is ${producer.format}, but the source's format is set to ${config.format}. ` +
        "Correct `format` (or --from), or leave it out.",
    );
  }
  return producer.decoding.plan(envelope, config);
}
